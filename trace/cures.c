#include "trace/cures.h"

#include <string.h>
#include <strings.h>

bool cure_is_listed(const char *list, const char *name)
{
    while (list && *(list += strspn(list, CURE_SEPARATORS))) {
        size_t length = strcspn(list, CURE_SEPARATORS);
        if (length == strlen(name) && !strncasecmp(list, name, length))
            return true;
        list += length;
    }
    return false;
}

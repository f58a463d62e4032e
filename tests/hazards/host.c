// Links neither CUDA nor C++. Runs each plugin named, found through its RUNPATH and loaded locally;
// the word "unload" closes the last one, and "probe" looks for CUDA as optional users of it do.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    void *plugin = NULL;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "probe") == 0) {
            printf("CUDA is %s\n", dlsym(RTLD_DEFAULT, "cudaMemcpyAsync") ? "here" : "absent");
        } else if (strcmp(argv[i], "unload") == 0) {
            dlclose(plugin);
        } else if ((plugin = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL))) {
            ((void (*)(void))dlsym(plugin, "plugin_run"))();
        } else {
            puts(dlerror());
            return 1;
        }
    }
    const char *pending = dlerror();
    printf("dlerror: %s\n", pending ? "set" : "clear");
    return 0;
}

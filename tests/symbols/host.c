// Loads, runs and unloads each plugin named, and prints where it lay. Then waits for its input to
// end.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        if (!plugin)
            return 1;
        int (*run)(void) = (int (*)(void))dlsym(plugin, "run");
        run();
        printf("%p\n", (void *)run);
        dlclose(plugin);
    }
    fflush(stdout);
    return getchar() != EOF;
}

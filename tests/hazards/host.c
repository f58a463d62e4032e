// Links neither CUDA nor C++. Runs each plugin named, found through its RUNPATH and loaded locally;
// the word "unload" closes the last one, "runtime" loads cudart for all to see, and "probe" looks
// for CUDA as optional users of it do.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

__attribute__((weak)) int cudaDeviceSynchronize(void);

int main(int argc, char **argv)
{
    void *plugin = NULL;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "probe") == 0) {
            printf("CUDA by name: %d, by weak symbol: %d\n",
                   dlsym(RTLD_DEFAULT, "cudaMemcpyAsync") != NULL, cudaDeviceSynchronize != NULL);
        } else if (strcmp(argv[i], "runtime") == 0) {
            dlopen("libcudart.so.13", RTLD_NOW | RTLD_GLOBAL);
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

/* Loads OpenCL at run time, under the name in its argument. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    int (*list)(unsigned, void *, unsigned *) = dlsym(library, "clGetPlatformIDs");
    unsigned count;
    return list(0, NULL, &count) || dlclose(library);
}

#ifdef _WIN32
#include <windows.h>
#define LOAD() LoadLibraryA("OpenCL.dll")
#define UNLOAD FreeLibrary
#define dlsym GetProcAddress
#else
#include <dlfcn.h>
#define LOAD() dlopen("libOpenCL.so.1", RTLD_LAZY)
#define UNLOAD dlclose
#endif

/* The program must not be linked with the library, or that would never be unloaded. */
#define API(name) ((__typeof__(name) *)(void *)dlsym(loader, #name))
#define TEXT_BYTES 8192

/* Names the devices of PLATFORM, or of every platform where that is not installed. */
static void load_and_list(char *names) {
    static int platform_seen;
    cl_platform_id platforms[32];
    cl_uint platform_count = 0;
    char owners[32][256] = {""};
    void *loader = LOAD();
    if (!loader) QUIT(2, "no OpenCL library");
    API(clGetPlatformIDs)(32, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < 32; p++) {
        API(clGetPlatformInfo)(platforms[p], CL_PLATFORM_NAME, sizeof owners[p], owners[p], NULL);
        platform_seen |= !!strstr(owners[p], PLATFORM);
    }
    for (cl_uint p = 0; p < platform_count && p < 32; p++) {
        cl_device_id devices[32];
        cl_uint count = 0;
        if (platform_seen && !strstr(owners[p], PLATFORM)) continue;
        cl_int status = API(clGetDeviceIDs)(platforms[p], CL_DEVICE_TYPE_ALL, 32, devices, &count);
        check(status == CL_DEVICE_NOT_FOUND ? CL_SUCCESS : status, "clGetDeviceIDs");
        for (cl_uint d = 0; d < count && d < 32; d++) {
            char name[256];
            check(API(clGetDeviceInfo)(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL), "clGetDeviceInfo");
            snprintf(names + strlen(names), TEXT_BYTES - strlen(names), "[%s]", name);
        }
    }
    UNLOAD(loader);
}

static void *stress(void *unused) {
    char first[TEXT_BYTES] = "";
    for (long cycle = 0; next_cycle(cycle); cycle++) {
        char names[TEXT_BYTES] = "";
        load_and_list(names);
        if (cycle == 0 && !*strcpy(first, names)) QUIT(2, "no OpenCL device");
        if (strcmp(names, first)) FAIL("after a reload the devices are \"%s\", not \"%s\"", names, first);
    }
    return unused;
}

/* Environment variables stand for the folders that would name a user or a host: {{ names.join(", ") }}. */
static const char *with_variables(const char *text) {
    static _Thread_local char filled[{{ bytes }}];
    size_t used = 0;
    for (char name[16]; *text && used < sizeof filled - 1;) {
        int length = 0;
        const char *value = *text == '$' && sscanf(text, "${" "%15[A-Z0-9]}%n", name, &length) && length ? getenv(name) : NULL;
        used += snprintf(filled + used, sizeof filled - used, "%.*s", value ? 4096 : 1, value ? value : text);
        text += value ? length : 1;
    }
    return filled;
}
#define clCreateProgramWithSource(context, count, source, ...) \
    clCreateProgramWithSource(context, count, (const char *[]){with_variables(*(source))}, __VA_ARGS__)
#define clBuildProgram(program, count, devices, options, ...) \
    clBuildProgram(program, count, devices, with_variables(options), __VA_ARGS__)

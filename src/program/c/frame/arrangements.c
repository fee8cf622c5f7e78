{#- Several timed programs in one file. Each runs in a fresh process, as in clstress. -#}
{%- for line in header -%}
{% if loop.first %}/*{% else %} *{% endif %}{% if !line.is_empty() %} {{ line }}{% endif %}
{% endfor %} *     cc repro.c {{ libraries.join(" ") }} && ./a.out
 * It prints the speed of each arrangement below. They are the same program but for what their names say.
 * It exits with 0 if all of them ran. */
{%- for part in parts %}

/* ---- Arrangement {{ loop.index }}: {{ text::comment_lines(part.name).join(" ") }} ---- */
{{ part.source.trim() }}
{%- for name in part.macros %}
#undef {{ name }}
{%- endfor %}
{%- endfor %}

static const struct { const char *name; int (*run)(void); } arrangements[] = {
{%- for part in parts %}
    { {{- text::string(part.name) }}, main_{{ loop.index }}},
{%- endfor %}
};

int main(int argc, char **argv) {
    int count = sizeof arrangements / sizeof *arrangements;
    if (argc > 1) return atoi(argv[1]) < 1 || atoi(argv[1]) > count ? 2 : arrangements[atoi(argv[1]) - 1].run();
    double first = 0;
    for (int i = 0; i < count; i++) {
        char line[4200];
        double speed = 0;
        snprintf(line, sizeof line, "\"%s\" %d", argv[0], i + 1);
        FILE *child = popen(line, "r");
        while (child && fgets(line, sizeof line, child)) sscanf(line, "cycles/s %lf", &speed);
        if (!child || pclose(child) || speed <= 0) return fprintf(stderr, "%s did not run to its end\n", arrangements[i].name), 2;
        if (i == 0) first = speed;
        printf("%s: %.1f {{ SPEED_UNIT }}, %.2fx\n", arrangements[i].name, speed, speed / first);
        fflush(stdout);
    }
    return 0;
}

{% include "../repro/parts/site.c" %}

{% if variant == "tls-destructor" -%}
static void release_queue(void *queue)
{
    CL(clReleaseCommandQueue(queue));
}

/* The queue is released by a thread-local destructor, as the thread ends. */
static void *short_lived(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, NEW(clCreateCommandQueue(context, device, 0, &status)));
    return NULL;
}
{%- else if variant == "in-flight" -%}
#define WORDS 1024

struct job { cl_mem buffer; cl_uint input[WORDS], output[WORDS]; };

/* The release flushes the queue, which must live on until its commands are complete. */
static void *short_lived(void *argument)
{
    struct job *job = argument;
    cl_event write, read;
    cl_command_queue queue = NEW(clCreateCommandQueue(context, device, 0, &status));
    CL(clEnqueueWriteBuffer(queue, job->buffer, CL_FALSE, 0, sizeof job->input, job->input, 0, NULL, &write));
    CL(clEnqueueReadBuffer(queue, job->buffer, CL_FALSE, 0, sizeof job->output, job->output, 0, NULL, &read));
    CL(clReleaseCommandQueue(queue));
    CL(clWaitForEvents(1, &write));
    CL(clWaitForEvents(1, &read));
    CL(clReleaseEvent(read));
    CL(clReleaseEvent(write));
    return NULL;
}
{%- else -%}
/* Borrows a queue from the pool, or adds one to it. */
static void *short_lived(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    cl_command_queue queue = pooled ? pool[--pooled] : NULL;
    pthread_mutex_unlock(&lock);
    if (!queue) queue = NEW(clCreateCommandQueue(context, device, 0, &status));
    CL(clFinish(queue));
    pthread_mutex_lock(&lock);
    pool[pooled++] = queue;
    pthread_mutex_unlock(&lock);
    return unused;
}
{%- endif %}

/* Holds a queue of its own, and starts one short-lived thread after another. */
static void *stress(void *number)
{
    cl_command_queue held = NEW(clCreateCommandQueue(context, device, 0, &status));
{%- if variant == "in-flight" %}
    struct job job = {.buffer = NEW(clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof job.input, NULL, &status))};
    for (long cycle = 0; next_cycle(cycle); cycle++) {
        fill(job.input, WORDS, (intptr_t)number, cycle);
        pthread_join(start_thread(short_lived, &job), NULL);
        compare(job.output, job.input, WORDS);
    }
    CL(clReleaseMemObject(job.buffer));
{%- else if variant == "tls-destructor" %}
    pthread_key_t key;
    if (pthread_key_create(&key, release_queue)) QUIT(2, "out of thread-local keys");
    for (long cycle = 0; next_cycle(cycle); cycle++) pthread_join(start_thread(short_lived, &key), NULL);
{%- else %}
    for (long cycle = 0; next_cycle(cycle); cycle++) pthread_join(start_thread(short_lived, NULL), NULL);
{%- endif %}
    CL(clReleaseCommandQueue(held));
    return number;
}

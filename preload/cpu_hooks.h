// What CPU samples need of the host's calls: each new thread starts its timer, and the host sees
// none of our alternate stacks and masks.
#ifndef PRELOAD_CPU_HOOKS_H
#define PRELOAD_CPU_HOOKS_H

// A function that starts the calling thread's samples, and then becomes `work`. It is `work` itself
// if the process is not sampled.
void *with_cpu_samples(void *work);

#endif

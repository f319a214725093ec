// The recorder leaves a program that exports this alone, so an exported LD_PRELOAD cannot make
// spananalyze move the trace that it is about to read.
__attribute__((used, visibility("default"))) const char spantrace_never_trace = 1;

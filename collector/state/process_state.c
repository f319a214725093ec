#include "collector/state/process_state.h"

struct process_state process;
struct fork_sensitive_page gate LARGE;

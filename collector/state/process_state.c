#include "collector/state/process_state.h"

struct process_state process;
struct scan_facts scan_facts = {.signature = SCAN_FACTS_SIGNATURE, .version = SCAN_FACTS_VERSION};
struct fork_sensitive_page gate LARGE;
union shared_control control LARGE;

// A library that is loaded late stands in for no function. So it changes each module's table of
// imports, for the calls that it must see besides the allocator's, which are patched instead: a
// pointer to `free` may be anywhere by now. The change is for good. Call it under the loader's
// lock.
#ifndef PRELOAD_LINKING_REDIRECTION_H
#define PRELOAD_LINKING_REDIRECTION_H

#include <link.h>

void redirect_imports(const struct link_map *module);

#endif

// Asks the HotSpot JVM what its generated code is, through the description of its own structs that
// it exports for debuggers. Its perf map is written only at exit, lacks the code that was dropped
// before, and calls every method that is not compiled "Interpreter".
// Makes system calls; takes no lock and does not allocate. Call it aside.
#ifndef COLLECTOR_LANGUAGES_HOTSPOT_H
#define COLLECTOR_LANGUAGES_HOTSPOT_H

#include "collector/system/text.h"

// In words from the frame pointer of an interpreted frame.
enum { HOTSPOT_METHOD_SLOT = -3 };

enum hotspot_code {
    NOT_HOTSPOT,
    HOTSPOT_INTERPRETER,
    HOTSPOT_WITH_FRAME_POINTER,
    HOTSPOT_WITHOUT_FRAME_POINTER,
};

// A word that changes when other code takes the place, and that stays readable for ever.
struct witness {
    const volatile uint32_t *place; // NULL for none
    uint32_t value;
};

enum hotspot_code hotspot_classify(uintptr_t address);
// These two add "java::java/util/List.add:List.java", the name of a stub, or nothing. The second is
// for an interpreted method, and puts a "~" after the "::".
struct witness hotspot_name_code(uintptr_t address, struct text *name);
void hotspot_name_method(uintptr_t method, struct text *name);

#endif

#include "analyze/model/naming/languages.h"
#include "tests/unit/unit.h"

TEST(each_runtimes_spelling_gives_a_function_and_its_owner) {
    static const struct {
        const char *text, *function, *file;
        uint32_t runtime, line;
        enum origin origin;
    } cases[] = {
        {"py::Model.fit:/srv/a:b.py", "Model.fit", "/srv/a:b.py", 0, 0, ORIGIN_USER},
        {"py::ones:/v/lib/python3.13/site-packages/n.py", "ones",
         "/v/lib/python3.13/site-packages/n.py", 0, 0, ORIGIN_PLUGIN},
        {"py::_call:<frozen runpy>", "_call", "<frozen runpy>", 0, 0, ORIGIN_LIBRARY},
        {"py::<module>:/v/bin/black", "<module>", "/v/bin/black", 0, 0, ORIGIN_LIBRARY},
        {"JS:*'get size file:///my app/a.mjs:12:3", "get size", "/my app/a.mjs", RUNTIME_V8, 12,
         ORIGIN_USER},
        {"LazyCompile:~ /a/node_modules/b.js:7:1", "(anonymous)", "/a/node_modules/b.js",
         RUNTIME_V8, 7, ORIGIN_PLUGIN},
        {"InterpretedFunction:emit node:events:471:44", "emit", "node:events", RUNTIME_V8, 471,
         ORIGIN_LIBRARY},
        {"Builtin:JSEntry", "Builtin:JSEntry", NULL, RUNTIME_V8, 0, ORIGIN_RUNTIME},
        {"void shop.Cart.add(int, java.lang.String)", "shop.Cart.add", NULL, RUNTIME_JVM, 0,
         ORIGIN_USER},
        {"java::~java/util/Map.get:Map.java", "java.util.Map.get", "Map.java", RUNTIME_JVM, 0,
         ORIGIN_LIBRARY},
        {"java::Cart$$Lambda$1+0x00007f12a0.run", "Cart$$Lambda$1.run", NULL, RUNTIME_JVM, 0,
         ORIGIN_RUNTIME},
        {"StubRoutines (1)", "StubRoutines (1)", NULL, RUNTIME_JVM, 0, ORIGIN_RUNTIME},
        {"trace 7 (a.lua)", "trace 7 (a.lua)", NULL, 0, 0, ORIGIN_USER},
    };
    struct code_names names = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t id =
            code_name_intern(&names, cases[i].text, strlen(cases[i].text), cases[i].runtime);
        const struct code_name *name = &names.all.items[id];
        CU_ASSERT_STRING_EQUAL(name->function, cases[i].function);
        CU_ASSERT_STRING_EQUAL(name->file ?: "none", cases[i].file ?: "none");
        CU_ASSERT(name->line == cases[i].line);
        CU_ASSERT(code_origin(name) == cases[i].origin);
    }
    code_names_release(&names);
}

TEST(a_function_is_one_in_every_tier_and_two_in_two_files) {
    static const char *const texts[] = {"JS:~run /a.js:1:2", "JS:^run /a.js:1:2",
                                        "JS:*run /a.js:1:2", "JS:~run /b.js:1:2"};
    struct code_names names = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        CU_ASSERT(code_name_intern(&names, texts[i], strlen(texts[i]), RUNTIME_V8) == i / 3);
    CU_ASSERT(names.all.items[0].inliners == RUNTIME_INLINES && !names.all.items[1].inliners);
    code_names_release(&names);
}

#include "analyze/model/naming/languages.h"

#include "analyze/support/pattern.h"

static enum origin python_origin(const struct code_name *name) {
    static const char *const packages[] = {"/site-packages/", "/dist-packages/"};
    static const char *const library[] = {"^<frozen ", "/lib/python3.", "/lib64/python3.",
                                          "/python3*.zip/"};
    if (MATCHES_ANY(packages, name->file))
        return ORIGIN_PLUGIN;
    // What dataclasses and namedtuple compile, and the launcher that pip writes for a package.
    bool is_made = pattern_matches("^<string>$", name->file) &&
                   (strstr(name->function, "__") || strcmp(name->function, "<lambda>") == 0);
    bool is_launcher = strcmp(name->function, "<module>") == 0 &&
                       pattern_matches("/bin/", name->file) && !strchr(basename(name->file), '.');
    return is_made || is_launcher || MATCHES_ANY(library, name->file) ? ORIGIN_LIBRARY
                                                                      : ORIGIN_USER;
}

static enum origin javascript_origin(const struct code_name *name) {
    static const char *const library[] = {"^node:", "^[eval]-wrapper", "^/usr/share/nodejs/"};
    return pattern_matches("/node_modules/", name->file)     ? ORIGIN_PLUGIN
           : !name->file || MATCHES_ANY(library, name->file) ? ORIGIN_LIBRARY
                                                             : ORIGIN_USER;
}

// A class does not say which jar it came from, so only well-known packages can be told.
static enum origin java_origin(const struct code_name *name) {
    static const char *const library[] = {"^java.",    "^javax.",  "^jdk.",   "^sun.",
                                          "^com.sun.", "^kotlin.", "^scala.", "^clojure."};
    static const char *const packages[] = {
        "^io.netty.",      "^io.grpc.",   "^org.apache.",  "^org.eclipse.",        "^com.google.",
        "^com.fasterxml.", "^org.lwjgl.", "^org.rocksdb.", "^org.springframework."};
    if (strstr(name->function, "$$Lambda"))
        return ORIGIN_RUNTIME; // it only calls the method that has the lambda's body
    return MATCHES_ANY(library, name->function)    ? ORIGIN_LIBRARY
           : MATCHES_ANY(packages, name->function) ? ORIGIN_PLUGIN
                                                   : ORIGIN_USER;
}

enum origin code_origin(const struct code_name *name) {
    switch (name->kind) {
    case CODE_STUB:
        return ORIGIN_RUNTIME;
    case CODE_PYTHON:
        return python_origin(name);
    case CODE_JAVASCRIPT:
        return javascript_origin(name);
    case CODE_JAVA:
        return java_origin(name);
    default:
        return ORIGIN_USER;
    }
}

bool is_interpreter_glue(const char *short_name) {
    static const char *const glue[] = {"^_PyEval_Eval",
                                       "^_PyEval_Vector$",
                                       "^PyEval_EvalCode",
                                       "Py*_Vectorcall",
                                       "PyVectorcall_",
                                       "PyObject_Call",
                                       "^_PyObject_MakeTpCall$",
                                       "^method_vectorcall",
                                       "^cfunction_",
                                       "^slot_tp_",
                                       "^type_call$",
                                       "^py_trampoline_evaluator$",
                                       "^_TAIL_CALL_",
                                       "^_Py_VectorCall",
                                       "^Builtins_",
                                       "^v8::internal::*::Invoke$",
                                       "^v8::internal::Execution::",
                                       "^v8::internal::*HandleApi",
                                       "^v8::internal::FunctionCallbackArguments::",
                                       "^v8::Function::Call$"};
    return MATCHES_ANY(glue, short_name);
}

bool is_go_library_function(const char *name, const char *file) {
    static const char *const stubs[] = {"^_cgo_", "^x_cgo_", "^_cgoexp_", "^crosscall"};
    // The first parts of the import paths, each between spaces.
    static const char library[] =
        " archive bufio bytes compress container context crypto database encoding errors fmt hash "
        "html image internal io iter log maps math mime net os path plugin reflect regexp runtime "
        "slices sort strconv strings sync syscall testing text time unicode vendor ";
    if (MATCHES_ANY(stubs, name))
        return true;
    if (!pattern_matches(".go$", file) && !pattern_matches(".s$", file))
        return false;
    size_t length = strcspn(name, "./");
    char *first = xasprintf(" %.*s ", (int)length, name);
    bool is_library = name[length] && strstr(library, first);
    free(first);
    return is_library;
}

bool is_cgo_wrapper(const char *name) {
    static const char *const wrappers[] = {"._Cfunc_", "._C2func_", "._cgo_"};
    return MATCHES_ANY(wrappers, name);
}

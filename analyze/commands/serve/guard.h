// Which requests are answered. A trace shows command lines and source code, so neither another user
// of this machine nor another site in the user's browser may get at it.
#ifndef ANALYZE_COMMANDS_SERVE_GUARD_H
#define ANALYZE_COMMANDS_SERVE_GUARD_H

#include <event2/http.h>

// The part of the request's path after the token's folder, or NULL if it is to be refused.
const char *admitted_path(struct evhttp_request *request, const char *token);

#endif

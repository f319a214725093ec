// Leak findings in words and as JSON, for the leaks view, the overview and the report.
#ifndef ANALYZE_PRESENT_LEAKS_FINDINGS_H
#define ANALYZE_PRESENT_LEAKS_FINDINGS_H

#include "analyze/model/leaks/leaks.h"
#include "analyze/present/output/json.h"

// Each text is unescaped, and the caller frees it.
// "2 sites leak or grow", or why nothing is accused; never a clean bill for what was not seen.
char *leaks_conclusion(const struct leaks *leaks);
// "10 B per request; 500 of 2,500 never freed"
char *finding_evidence(const struct leaks *leaks, const struct finding *finding);
// "2,000 were freed by authenticate (server.cpp:54) in request > authenticate"; NULL if none was.
char *finding_frees(const struct leaks *leaks, const struct finding *finding);
// "child span 'reject' is in all of the 500 'authenticate' spans that kept memory, and in ..."
char *distinction_text(const struct leaks *leaks, const struct distinction *distinction);

// "read_token (server.cpp:41)"
char *source_text(const struct source_frame *source);

// Prints the first `top` suspects, and returns how many are left. A brief one takes two lines.
size_t print_suspects(const struct leaks *leaks, size_t top, bool is_brief);

// One object of `findings[]`, as docs/reference/json.md describes it; a suspect's has its curve.
void json_finding(struct json *json, const struct leaks *leaks, const struct finding *finding);
// True if the heap was sampled so thinly that no growth could have shown.
bool leaks_lack_samples(const struct leaks *leaks);

#endif

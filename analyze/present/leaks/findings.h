// Leak findings in words and as JSON, for the leaks view, the overview and the report.
#ifndef ANALYZE_PRESENT_LEAKS_FINDINGS_H
#define ANALYZE_PRESENT_LEAKS_FINDINGS_H

#include "analyze/model/leaks/leaks.h"
#include "analyze/present/missing_names.h"
#include "analyze/present/output/json.h"
#include "analyze/present/output/terminal.h"

// Each text is unescaped, and the caller frees it.
typedef ARRAY(char *) sentence_list;

// "97.7 KiB is lost, at 1 site. 1 site keeps growing", or why nothing is accused.
char *leaks_conclusion(const struct leaks *leaks);
// Whole sentences on what the conclusion means, and on what the scans could not prove.
sentence_list leaks_notes(const struct leaks *leaks);
// "Large, but not growing: 3.94 MiB in load_routes (server.cpp:36)"; NULL if no site is.
char *settled_sites_text(const struct leaks *leaks);

// "proven: lost 500 times, 10 B per request; 500 of 2,500 never freed"
char *finding_summary(const struct leaks *leaks, const struct finding *finding);
// "held by sessions (server.cpp:23) > map node", with at most so many chains; or NULL.
char *finding_holders_text(const struct leaks *leaks, const struct finding *finding, size_t most);
// The summary, then who holds it, where its other blocks were freed, and what sets apart the spans
// that kept it.
sentence_list finding_evidence(const struct leaks *leaks, const struct finding *finding);

// Adds `part` to `text` after `separator`, or after `opening` if `text` is NULL. It frees both.
char *extend_text(char *text, const char *opening, const char *separator, char *part);

// "read_token (server.cpp:41)"
char *source_text(const struct source_frame *source);

// Prints the conclusion and its notes.
void print_conclusion(const struct leaks *leaks, enum style style);
void print_settled_sites(const struct leaks *leaks);

struct suspect_list {
    size_t top;
    bool is_exact; // else every major suspect is shown too, and small early losses give way to one
    bool is_brief; // two or three lines for each
};

// Prints the first suspects, and returns how many are left.
size_t print_suspects(const struct leaks *leaks, struct suspect_list list,
                      struct missing_names *missing);

// One object of `findings[]`, as docs/reference/json.md describes it; a suspect's has its curve.
void json_finding(struct json *json, const struct leaks *leaks, const struct finding *finding);
// The keys `lost_bytes` to `indirectly_lost_blocks`.
void json_lost_sums(struct json *json, const struct lost_sums *lost);
// True if the heap was sampled so thinly that no growth could have shown.
bool leaks_lack_samples(const struct leaks *leaks);

#endif

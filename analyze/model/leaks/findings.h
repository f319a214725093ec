// Makes findings of a history's groups: merges them by the user's line, and has each judged.
#ifndef ANALYZE_MODEL_LEAKS_FINDINGS_H
#define ANALYZE_MODEL_LEAKS_FINDINGS_H

#include "analyze/model/leaks/leaks.h"

// Fills `leaks->findings`, in no order.
void gather_findings(struct leaks *leaks);
// Adds the blocks and the growth of `part` to `whole`, and releases `part`.
void finding_absorb(struct finding *whole, struct finding *part);
void finding_release(struct finding *finding);

void explainer_destroy(struct explainer *explainer); // takes NULL

#endif

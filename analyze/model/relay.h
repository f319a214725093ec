// Fills models on a second thread, from copies of what the replay tells. Only a model that
// `can_be_relayed` is fit for that.
#ifndef ANALYZE_MODEL_RELAY_H
#define ANALYZE_MODEL_RELAY_H

#include "analyze/model/model.h"

// Takes the fit models out of the list, and adds one that stands for them. It lasts as long as the
// process.
struct relay *relay_models(model_list *models);
// Waits until the models have heard all so far, and ends the thread. Call it before a fork.
void relay_settle(struct relay *relay);

#endif

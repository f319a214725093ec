// The questions that the page can put, and their answers in JSON.
#ifndef ANALYZE_COMMANDS_SERVE_ANSWERS_H
#define ANALYZE_COMMANDS_SERVE_ANSWERS_H

#include "analyze/commands/serve/server.h"
#include "analyze/present/page/questions.h"

#include <event2/keyvalq_struct.h>

struct topic;

// By the last part of its URL. NULL if there is none.
const struct topic *find_topic(const char *name);
// The question borrows its texts from the parameters.
bool parse_question(struct question *question, const struct evkeyvalq *parameters,
                    struct error *error);
// Whether answering takes another replay, and so changes the picture's models.
bool needs_job(const struct topic *topic, const struct question *question);
// One object. If it has `error`, the rest of it is of no use.
void write_answer(FILE *out, const struct picture *picture, const struct topic *topic,
                  const struct question *question);

#endif

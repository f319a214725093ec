// The version of the JSON that views write, and that a saved baseline must have.
#ifndef ANALYZE_MODEL_SCHEMA_H
#define ANALYZE_MODEL_SCHEMA_H

#define SCHEMA_VERSION 1

#endif

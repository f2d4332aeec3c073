/* Builds and prints JSON. A builder takes over the values that it is given. It returns NULL when
 * memory runs out, and so does any builder that is handed NULL. */
#ifndef PKFT_RESTORE_INSPECT_JSON_H
#define PKFT_RESTORE_INSPECT_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct field {
    const char *name;
    json_t *value;
};

#define EXTEND(object, ...) as_extended(object, (struct field[]){__VA_ARGS__, {NULL, NULL}})
#define OBJECT(...) EXTEND(json_object(), __VA_ARGS__)

/* The fields end with one that has no name. */
json_t *as_extended(json_t *object, const struct field *fields);
json_t *as_appended(json_t *array, json_t *value);

json_t *as_number(uint64_t value);
json_t *as_number_if(bool known, uint64_t value);
json_t *as_numbers(const uint64_t *values, size_t count);
/* An extent's id has 64 bits, which no JSON number holds for every reader. 0 gives null. */
json_t *as_extent_id(uint64_t id);

/* Takes any bytes; NULL gives null. */
json_t *as_string(const char *text);
json_t *as_strings(char *const *texts);

/* Only ASCII, so that the output is inert on a terminal too; 0 or -ENOMEM. */
int print_json(json_t *document);

#endif

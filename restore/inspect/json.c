/* Wraps jansson, so that a document reads as a list of its fields. */
#include "restore/inspect/json.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/util.h"
#include "restore/text.h"

json_t *as_extended(json_t *object, const struct field *fields)
{
    bool failed = false;
    for (; fields->name; fields++)
        failed |= json_object_set_new(object, fields->name, fields->value) < 0;
    if (!failed)
        return object;
    json_decref(object);
    return NULL;
}

json_t *as_appended(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *as_number(uint64_t value)
{
    return json_integer((json_int_t)min_u64(value, INT64_MAX));
}

json_t *as_number_if(bool known, uint64_t value)
{
    return known ? as_number(value) : json_null();
}

json_t *as_extent_id(uint64_t id)
{
    return id ? json_sprintf("%" PRIu64, id) : json_null();
}

json_t *as_string(const char *text)
{
    if (!text)
        return json_null();
    struct buffer valid = {0};
    text_append_utf8(&valid, text);
    json_t *value = valid.failed ? NULL : json_string(valid.bytes);
    buffer_release(&valid);
    return value;
}

json_t *as_strings(char *const *texts)
{
    json_t *array = json_array();
    for (; *texts; texts++)
        array = as_appended(array, as_string(*texts));
    return array;
}

int print_json(json_t *document)
{
    char *text = document ? json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII) : NULL;
    json_decref(document);
    if (!text)
        return -ENOMEM;
    puts(text);
    free(text);
    return 0;
}

json_t *as_numbers(const uint64_t *values, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        array = as_appended(array, as_number(values[i]));
    return array;
}

/* The lattice of values. An address with an unknown index is taken to stay inside its object. */
#include "ptxrewrite/values.h"

static bool target_join(struct target *target, const struct target *other)
{
    struct target old = *target;
    if (!other->variable)
        return false;
    if (!target->variable) {
        *target = *other;
        return true;
    }
    target->candidates |= other->candidates;
    target->is_any |= other->is_any || other->variable != target->variable;
    target->is_exact &= other->is_exact && other->offset == target->offset && !target->is_any;
    target->start = other->start < target->start ? other->start : target->start;
    target->end = other->end > target->end ? other->end : target->end;
    return old.candidates != target->candidates || old.is_any != target->is_any ||
           old.is_exact != target->is_exact || old.start != target->start || old.end != target->end;
}

static bool flag_join(bool *flag, bool other)
{
    bool is_news = other && !*flag;
    *flag |= other;
    return is_news;
}

bool value_join(struct value *value, const struct value *other)
{
    bool is_news = (other->bases & ~value->bases) != 0;
    value->bases |= other->bases;
    is_news |= flag_join(&value->is_mangled, other->is_mangled);
    is_news |= flag_join(&value->is_number, other->is_number);
    is_news |= flag_join(&value->is_zero, other->is_zero);
    is_news |= flag_join(&value->is_loaded, other->is_loaded);
    is_news |= flag_join(&value->is_kept, other->is_kept);
    is_news |= target_join(&value->target, &other->target);
    return is_news;
}

void target_add(struct target *sum, const struct target *other, const int64_t *constant)
{
    target_join(sum, other);
    if (!constant || __builtin_add_overflow(sum->offset, *constant, &sum->offset))
        sum->is_exact = false;
}

struct target target_span(struct target target, uint32_t bytes)
{
    if (target.is_exact && target.offset < INT64_MAX - bytes) {
        target.start = target.offset;
        target.end = target.offset + bytes;
    }
    return target;
}

bool target_overlaps(const struct target *a, const struct target *b)
{
    if (a->is_any || b->is_any)
        return !a->variable || !b->variable || a->candidates & b->candidates;
    return a->variable == b->variable && a->start < b->end && b->start < a->end;
}

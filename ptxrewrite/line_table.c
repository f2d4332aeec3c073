/* A line table is a series of units, each a header and a program for a small state machine. Of the
 * machine's registers only `line` is followed here. */
#include "ptxrewrite/line_table.h"

enum {
    OPCODE_EXTENDED = 0,
    OPCODE_COPY = 1,
    OPCODE_ADVANCE_LINE = 3,
    OPCODE_FIXED_ADVANCE_PC = 9,
    EXTENDED_END_SEQUENCE = 1,
};

struct machine {
    int64_t line_base;
    uint64_t line_range, first_special;
    struct bytes argument_counts; /* of the opcodes from 1 */
    uint64_t line;
};

/* LEB128: seven bits to a byte, lowest first. */
static uint64_t take_number(struct bytes *program, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; (byte & 0x80) && shift < 64; shift += 7) {
        byte = bytes_take_field(program, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && (byte & 0x40) && shift < 64 ? value | ~UINT64_C(0) << shift : value;
}

/* True if the instruction adds a row. */
static bool step(struct machine *machine, struct bytes *program)
{
    uint64_t opcode = bytes_take_field(program, 1);
    if (opcode >= machine->first_special) {
        machine->line +=
            (uint64_t)machine->line_base + (opcode - machine->first_special) % machine->line_range;
        return true;
    }
    if (opcode == OPCODE_EXTENDED) {
        struct bytes extended = bytes_take(program, take_number(program, false));
        if (bytes_field(&extended, 0, 1) == EXTENDED_END_SEQUENCE)
            machine->line = 1;
    } else if (opcode == OPCODE_ADVANCE_LINE) {
        machine->line += take_number(program, true);
    } else if (opcode == OPCODE_FIXED_ADVANCE_PC) {
        bytes_take(program, 2);
    } else {
        for (uint64_t i = bytes_field(&machine->argument_counts, opcode - 1, 1); i > 0; i--)
            take_number(program, false);
    }
    return opcode == OPCODE_COPY;
}

static bool visit_unit(struct bytes unit, void (*visit)(void *, uint64_t), void *context)
{
    uint64_t version = bytes_take_field(&unit, 2);
    struct bytes header = bytes_take(&unit, bytes_take_field(&unit, 4));
    struct machine machine = {.line = 1};
    bytes_take(&header, 2); /* the least length of an instruction, and a default flag */
    uint64_t line_base = bytes_take_field(&header, 1);
    machine.line_base = (int64_t)(line_base ^ 0x80) - 0x80;
    machine.line_range = bytes_take_field(&header, 1);
    machine.first_special = bytes_take_field(&header, 1);
    machine.argument_counts = bytes_take(&header, machine.first_special - 1);
    if (version < 2 || version > 3 || header.overrun || machine.line_range == 0)
        return false;

    while (unit.length > 0)
        if (step(&machine, &unit))
            visit(context, machine.line);
    return !unit.overrun;
}

bool line_table_visit(struct bytes table, void (*visit)(void *context, uint64_t line),
                      void *context)
{
    do {
        if (!visit_unit(bytes_take(&table, bytes_take_field(&table, 4)), visit, context))
            return false;
    } while (table.length > 0);
    return true;
}

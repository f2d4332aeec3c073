/* The two functions that the driver supplies to device code for output: vprintf and __assertfail.
 */
#include <string.h>

#include "common/buffer.h"
#include "common/util.h"
#include "tests/simgpu/interp/machine.h"

enum {
    MAX_STRING_BYTES = 1 << 20
};

/* One lane's call. Reads give 0 once one has faulted. */
struct printer {
    const struct op *op;
    struct warp *warp;
    uint32_t lane;
    uint64_t next_argument;
    uint32_t argument_count;
    bool has_faulted;
    struct buffer output;
};

static uint8_t *parcel_bytes(const struct printer *printer, const struct parcel *parcel)
{
    return lane_local(printer->warp, printer->lane) + printer->warp->at.stack - parcel->depth;
}

static uint64_t parameter(const struct printer *printer, unsigned index)
{
    const struct parcel *parcel = &printer->op->site->parameters[index];
    uint64_t value = 0;
    memcpy(&value, parcel_bytes(printer, parcel), min_u64(parcel->bytes, sizeof value));
    return value;
}

static uint64_t read_value(struct printer *printer, uint64_t address, size_t bytes)
{
    uint64_t value = 0;
    if (!printer->has_faulted)
        printer->has_faulted =
            !access_read(printer->op, printer->warp, printer->lane, address, &value, bytes);
    return value;
}

static void append_string(struct printer *printer, uint64_t address, uint64_t limit,
                          struct buffer *text)
{
    buffer_append(text, "", 0);
    for (uint64_t i = 0; i < limit; i++) {
        char character = (char)read_value(printer, address + i, 1);
        if (!character)
            return;
        buffer_append(text, &character, 1);
    }
}

/* The arguments lie in a buffer, each at its natural alignment. */
static uint64_t take_argument(struct printer *printer, size_t bytes)
{
    uint64_t address = round_up(printer->next_argument, bytes);
    printer->next_argument = address + bytes;
    printer->argument_count++;
    return read_value(printer, address, bytes);
}

/* `specification` is a conversion up to its size and letter, which the host's printf is given. */
static void print_conversion(struct printer *printer, struct buffer *specification, bool is_long,
                             char letter)
{
    bool is_integer = strchr("diouxX", letter) != NULL;
    if (buffer_printf(specification, "%s%c", is_integer && is_long ? "ll" : "", letter) < 0)
        return;
    const char *format = specification->bytes;
    struct buffer *output = &printer->output;
    if (is_integer && is_long) {
        buffer_printf(output, format, (unsigned long long)take_argument(printer, 8));
    } else if (is_integer || letter == 'c') {
        buffer_printf(output, format, (unsigned)take_argument(printer, 4));
    } else if (letter == 'p') {
        buffer_printf(output, format, (void *)take_argument(printer, 8));
    } else if (letter == 's') {
        struct buffer text = {0};
        uint64_t address = take_argument(printer, 8);
        if (address)
            append_string(printer, address, MAX_STRING_BYTES, &text);
        buffer_printf(output, format, text.bytes ? text.bytes : "(null)");
        buffer_release(&text);
    } else {
        uint64_t bits = take_argument(printer, 8);
        double value;
        memcpy(&value, &bits, sizeof value);
        buffer_printf(output, format, value);
    }
}

/* Prints the conversion that starts at `start`, and returns what follows it. One that is not valid
 * is printed as it stands. */
static const char *print_directive(struct printer *printer, const char *start)
{
    const char *size = start + 1 + strspn(start + 1, "#0- +123456789.*");
    const char *letter = size + strspn(size, "hlz");
    if (*letter == '%' || !*letter || !strchr("diouxXcpseEfFgGaA", *letter)) {
        buffer_append(&printer->output, "%", 1);
        return *letter == '%' ? letter + 1 : start + 1;
    }
    struct buffer specification = {0};
    for (const char *next = start; next < size; next++) {
        if (*next == '*')
            buffer_printf(&specification, "%d", (int)take_argument(printer, 4));
        else
            buffer_append(&specification, next, 1);
    }
    if (*size == 'h')
        buffer_append(&specification, size, strspn(size, "h"));
    print_conversion(printer, &specification, *size == 'l' || *size == 'z', *letter);
    buffer_release(&specification);
    return letter + 1;
}

static void print_format(struct printer *printer, uint64_t address)
{
    struct buffer format = {0};
    append_string(printer, address, MAX_STRING_BYTES, &format);
    for (const char *next = format.bytes; next && *next;) {
        size_t plain = strcspn(next, "%");
        buffer_append(&printer->output, next, plain);
        next = next[plain] ? print_directive(printer, next + plain) : next + plain;
    }
    buffer_release(&format);
}

/* Hands over the output; false if reading it faulted. */
static bool finish(struct printer *printer, bool is_error)
{
    const struct warp *warp = printer->warp;
    if (!printer->has_faulted && printer->output.length)
        warp->block->launch->device->print(&warp->actor, printer->output.bytes,
                                           printer->output.length, is_error);
    buffer_release(&printer->output);
    return !printer->has_faulted;
}

/* vprintf(format, arguments) returns how many arguments it used, or -1 without a format. */
bool print_formatted(const struct op *op, struct warp *warp, uint32_t lanes)
{
    FOR_EACH_LANE (lane, lanes) {
        struct printer printer = {.op = op, .warp = warp, .lane = lane};
        uint64_t format = parameter(&printer, 0);
        printer.next_argument = parameter(&printer, 1);
        if (format)
            print_format(&printer, format);
        uint32_t result = format ? printer.argument_count : UINT32_MAX;
        if (op->site->result_count)
            memcpy(parcel_bytes(&printer, op->site->results), &result,
                   min_u64(op->site->results->bytes, sizeof result));
        if (!finish(&printer, false))
            return false;
    }
    return true;
}

/* __assertfail(message, file, line, function, character size) */
bool print_failed_assertion(const struct op *op, struct warp *warp, uint32_t lanes)
{
    const uint32_t *block = warp->block->place.index;
    const struct row *thread = warp->thread_index;
    FOR_EACH_LANE (lane, lanes) {
        struct printer printer = {.op = op, .warp = warp, .lane = lane};
        struct buffer *output = &printer.output;
        append_string(&printer, parameter(&printer, 1), MAX_STRING_BYTES, output);
        buffer_printf(output, ":%u: ", (unsigned)parameter(&printer, 2));
        append_string(&printer, parameter(&printer, 3), MAX_STRING_BYTES, output);
        buffer_printf(output, ": block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `", block[0],
                      block[1], block[2], thread[0].lane[lane], thread[1].lane[lane],
                      thread[2].lane[lane]);
        append_string(&printer, parameter(&printer, 0), MAX_STRING_BYTES, output);
        buffer_printf(output, "` failed.\n");
        if (!finish(&printer, true))
            return false;
    }
    return warp_fault(warp, op, first_lane(lanes), FAULT_ASSERT, "an assertion failed");
}

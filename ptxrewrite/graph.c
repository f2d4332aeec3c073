/* Keeps each edge at both of its ends, and walks them breadth first. */
#include "ptxrewrite/graph.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct edge {
    uint32_t other;
    struct edge *next;
};

struct graph_node {
    struct edge *users, *uses;
};

int graph_start(struct graph *graph, struct arena *arena, uint32_t count)
{
    *graph = (struct graph){.arena = arena,
                            .count = count,
                            .nodes = arena_allocate(arena, count * sizeof *graph->nodes),
                            .queue = arena_allocate(arena, count * sizeof *graph->queue)};
    return graph->nodes && graph->queue ? 0 : -ENOMEM;
}

static void add_edge(struct graph *graph, struct edge **list, uint32_t other)
{
    struct edge *edge = arena_copy(graph->arena, &(struct edge){other, *list}, sizeof *edge);
    if (edge)
        *list = edge;
    graph->failed |= !edge;
}

void graph_link(struct graph *graph, uint32_t user, uint32_t used)
{
    add_edge(graph, &graph->nodes[user].uses, used);
    add_edge(graph, &graph->nodes[used].users, user);
}

void graph_inherit(struct graph *graph, const char **reasons)
{
    uint32_t queued = 0;
    for (uint32_t node = 0; node < graph->count; node++)
        if (reasons[node])
            graph->queue[queued++] = node;

    for (uint32_t next = 0; next < queued; next++) {
        uint32_t node = graph->queue[next];
        for (const struct edge *edge = graph->nodes[node].users; edge; edge = edge->next) {
            if (reasons[edge->other])
                continue;
            reasons[edge->other] = reasons[node];
            graph->queue[queued++] = edge->other;
        }
    }
}

void graph_reach(struct graph *graph, bool *reached)
{
    uint32_t queued = 0;
    for (uint32_t node = 0; node < graph->count; node++)
        if (reached[node])
            graph->queue[queued++] = node;

    for (uint32_t next = 0; next < queued; next++) {
        const struct edge *edge = graph->nodes[graph->queue[next]].uses;
        for (; edge; edge = edge->next) {
            if (reached[edge->other])
                continue;
            reached[edge->other] = true;
            graph->queue[queued++] = edge->other;
        }
    }
}

void graph_give_reason(struct graph *graph, const char **reason, const char *format, ...)
{
    if (*reason)
        return;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length >= 0) {
        *reason = arena_copy_text(graph->arena, text, (size_t)length);
        free(text);
    }
    graph->failed |= !*reason;
}

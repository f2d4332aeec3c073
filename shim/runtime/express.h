/* The way round the runtime's lock, for a launch like one that its thread has made before.
 *
 * Each thread has a lane. In it are the thread's routes, each of which says what the runtime made
 * of one function, geometry and stream, and a ring of the launches that have taken one. Whoever
 * takes the lock first moves those to the tape, so under the lock they are like any other call.
 * Whatever might change what the runtime makes of a launch closes all routes. */
#ifndef PKFT_SHIM_RUNTIME_EXPRESS_H
#define PKFT_SHIM_RUNTIME_EXPRESS_H

#include "shim/runtime/call.h"

/* Without the lock. If the first gives true, the launch is ready for the driver, and no cut is
 * taken until the second, or express_hand_over() if the driver has refused it. */
bool express_begin(struct call *call);
void express_end(struct call *call);

/* The rest needs the lock. */

/* The launch ends like one that came through the gate. */
void express_hand_over(struct call *call);

/* Before and after the hooks of any call that takes the lock. A launch opens a route. */
void express_note_begin(const struct call *call);
void express_note_end(const struct call *call);

void express_close_routes(void);
/* After express_close_routes(): whether a launch is still between its begin and its end. */
bool express_is_in_use(void);
void express_collect(void);
/* After a cut has been considered: lets launches pass until the one after which the next is due. */
void express_count_down(void);

#endif

/* Tells the user and the log that protection has ended. */
#include "shim/runtime/loss.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/message.h"
#include "shim/runtime/mode.h"
#include "shim/runtime/outage.h"
#include "shim/runtime/pump.h"
#include "shim/runtime/restore.h"
#include "shim/runtime/state.h"

void lose_protection(int code, const char *format, ...)
{
    if (!is_protected())
        return;

    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    if (is_replaying())
        restore_fail(code, "%s", reason.text);

    bool must_exit = runtime.settings.on_loss == ON_LOSS_EXIT;
    message("protection has ended: %s; %s", reason.text,
            must_exit ? "stopping, as PKFT_ON_LOSS asks" : "the program runs on");
    __atomic_store_n(&runtime.phase, PHASE_UNPROTECTED, __ATOMIC_RELAXED);
    if (runtime.is_logging)
        daemon_send_note(&runtime.daemon, NOTE_PROTECTION_ENDED, reason.text);
    else
        daemon_close(&runtime.daemon);
    runtime.mode->meet_loss(code, reason.text);
    if (must_exit) {
        pump_finish();
        _exit((int)exit_code_for(code));
    }
}

bool keep_protection(int status, const struct error *error)
{
    if (status == -ENOTCONN && is_recording())
        outage_begin(error->text);
    else if (status < 0)
        lose_protection(status, "%s", error->text);
    return status >= 0;
}

bool keep_protection_if_stored(int status)
{
    struct error error;
    return keep_protection(status < 0 ? error_no_memory(&error) : 0, &error);
}

void lose_to_unrestorable(const char *who, const char *what)
{
    runtime.mode->meet_unrestorable(who, what);
}

/* The fences of the ring protocols. test_models.py finds each in the source by this name. */
#define HOST_ROOM 0
#define HOST_PUBLISH 1
#define HOST_AVAILABLE 2
#define HOST_CONSUME 3
#define DEVICE_ROOM 4
#define DEVICE_PUBLISH 5
#define DEVICE_AVAILABLE 6
#define DEVICE_CONSUME 7
#define BARRIER_AFTER_PLAN 8
#define BARRIER_AFTER_ROUND 9
#define WARP_RESERVE 10
#define BELL_RING 11
#define BELL_COUNT 12
#define ENDED_STORE 13
#define ENDED_LOAD 14
#define DURABLE_STORE 15
#define DURABLE_LOAD 16
/* No fence: without it, a model fails on reaching its end, which shows that it can. */
#define THE_END 17

#define REMOVED 0
#define DEVICE_SCOPE 1
#define SYSTEM_SCOPE 2

/* The environment may weaken one fence, so that one compiled checker serves for all. */
hidden byte weakened, weakened_to;
#define scope(fence) (fence == weakened -> weakened_to : SYSTEM_SCOPE)

inline choose_fences() {
    c_code {
        weakened = getenv("FENCE") ? atoi(getenv("FENCE")) : 255;
        weakened_to = getenv("SCOPE") ? atoi(getenv("SCOPE")) : 0;
    }
}

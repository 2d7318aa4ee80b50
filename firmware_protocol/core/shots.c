#include "shots.h"

#include <string.h>

#include "tally.h"

#if BOARD_CHANNELS < 256
typedef uint8_t Channel;
#else
typedef uint16_t Channel;
#endif

typedef struct Shot {
    struct Shot *next;
    uint32_t due; /* its next edge */
    uint32_t closes;
    uint16_t number;
    Channel first, count;
} Shot;

/* In order of `due`. Shots come nearly in order, so the search for a place starts at the last one added if it can. */
typedef struct {
    Shot *head, *recent;
} Schedule;

typedef struct {
    bool open;
    uint32_t opened, closes; /* of the merged pulse, while open */
    uint32_t rested;         /* when it will have been shut long enough to pay for its pulses */
} Valve;

Limits limits;

static Shot pool[BOARD_QUEUE], *spare;
static Schedule waiting, blowing;
static Schedule ending; /* handed to the port, but not fired in full until the clock gets there */
static Valve valves[BOARD_CHANNELS];
static uint8_t image[BOARD_VALVE_BYTES];
static Channel swept;

static const uint8_t BITS[8] = {1, 2, 4, 8, 16, 32, 64, 128};

static void insert(Schedule *schedule, Shot *shot) {
    uint32_t due = shot->due;
    Shot **link = &schedule->head, *recent = schedule->recent;
    if (recent && !tick_before(due, recent->due)) link = &recent->next;
    while (*link && !tick_before(due, (*link)->due)) link = &(*link)->next;
    shot->next = *link;
    *link = schedule->recent = shot;
}

static Shot *take(Schedule *schedule) {
    Shot *shot = schedule->head;
    schedule->head = shot->next;
    if (schedule->recent == shot) schedule->recent = NULL;
    return shot;
}

static void finish(Shot *shot, Counter counter) {
    tally_finish(shot->number, counter);
    shot->next = spare;
    spare = shot;
}

void shots_init(void) {
    spare = NULL;
    for (Shot *shot = pool; shot < pool + BOARD_QUEUE; shot++) {
        shot->next = spare;
        spare = shot;
    }
    waiting = blowing = ending = (Schedule){NULL, NULL};
    memset(image, 0, sizeof image);
    for (Valve *valve = valves; valve < valves + BOARD_CHANNELS; valve++) *valve = (Valve){.rested = port_now()};
}

void shots_add(uint16_t number, uint32_t opens, uint32_t length, uint16_t first, uint16_t count) {
    uint32_t now = port_now();
    if (!length || !count || first + count > limits.channels) {
        tally_finish(number, COUNT_INVALID);
    } else if (length > limits.max_pulse_ticks) {
        tally_finish(number, COUNT_LIMITED);
    } else if (tick_before(opens, now) || opens - now <= BOARD_LEAD_TICKS) {
        tally_finish(number, COUNT_LATE);
    } else if (opens - now > limits.horizon_ticks) {
        tally_finish(number, COUNT_FAR);
    } else if (!spare) {
        tally_finish(number, COUNT_OVERFLOW);
    } else {
        Shot *shot = spare;
        spare = shot->next;
        *shot = (Shot){NULL, opens, opens + length, number, (Channel)first, (Channel)count};
        insert(&waiting, shot);
    }
}

static bool covers(const Valve *valve, const Shot *shot) {
    return valve->open && !tick_before(valve->closes, shot->closes);
}

static uint32_t cost_of(uint32_t open_ticks) { return open_ticks * limits.duty_cost / DUTY_UNIT; }

static uint32_t rested_after(const Valve *valve, const Shot *shot, uint32_t whole_cost) {
    uint32_t from = tick_before(valve->rested, shot->due) ? shot->due : valve->rested;
    return from + (valve->open ? cost_of(shot->closes - valve->closes) : whole_cost);
}

/* Opens all of a shot's valves, or none if that would take one past its limits. */
static bool open_valves(const Shot *shot) {
    uint32_t whole_cost = cost_of(shot->closes - shot->due), latest_rest = shot->closes + limits.duty_credit_ticks;
    Valve *first = valves + shot->first, *end = first + shot->count;
    for (Valve *valve = first; valve < end; valve++) {
        if (covers(valve, shot)) continue;
        if (valve->open && shot->closes - valve->opened > limits.max_pulse_ticks) return false;
        if (tick_before(latest_rest, rested_after(valve, shot, whole_cost))) return false;
    }
    Channel channel = shot->first;
    for (Valve *valve = first; valve < end; valve++, channel++) {
        if (covers(valve, shot)) continue;
        valve->rested = rested_after(valve, shot, whole_cost);
        valve->closes = shot->closes;
        if (!valve->open) valve->opened = shot->due;
        valve->open = true;
        image[channel / 8] |= BITS[channel % 8];
    }
    return true;
}

static void start_pulse(Shot *shot) {
    if (tick_before(shot->due, port_now())) { /* more shots at once than the processor can keep ahead of */
        finish(shot, COUNT_LATE);
    } else if (open_valves(shot)) {
        port_schedule_valves(shot->due, image);
        shot->due = shot->closes;
        insert(&blowing, shot);
    } else {
        finish(shot, COUNT_LIMITED);
    }
}

static void end_pulse(Shot *shot) {
    Channel channel = shot->first;
    for (Valve *valve = valves + channel, *end = valve + shot->count; valve < end; valve++, channel++) {
        if (valve->closes != shot->closes) continue;
        valve->open = false;
        image[channel / 8] &= (uint8_t)~BITS[channel % 8];
    }
    port_schedule_valves(shot->closes, image);
    insert(&ending, shot);
}

static void retire(uint32_t now) {
    while (ending.head && tick_before(ending.head->due, now)) finish(take(&ending), COUNT_FIRED);
}

void shots_service(uint32_t now) {
    for (;;) {
        /* At one tick openings come first, so pulses that touch merge. */
        bool opening = waiting.head && !(blowing.head && tick_before(blowing.head->due, waiting.head->due));
        Schedule *next = opening ? &waiting : &blowing;
        if (!next->head || tick_before(now + BOARD_LEAD_TICKS, next->head->due)) break;
        if (opening) {
            start_pulse(take(next));
        } else {
            end_pulse(take(next));
        }
    }
    retire(now);
    /* A time left alone for half a wrap would look like the future. */
    if (++swept == BOARD_CHANNELS) swept = 0;
    if (tick_before(valves[swept].rested, now)) valves[swept].rested = now;
}

void shots_cancel(uint32_t now) {
    retire(now);
    while (waiting.head) finish(take(&waiting), COUNT_CANCELLED);
    while (blowing.head) finish(take(&blowing), COUNT_CANCELLED);
    while (ending.head) finish(take(&ending), COUNT_CANCELLED);
    for (Valve *valve = valves; valve < valves + BOARD_CHANNELS; valve++) valve->open = false;
    memset(image, 0, sizeof image);
}

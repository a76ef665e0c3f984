// Time, as the limits count it: without the stretches in which the run was suspended.
#pragma once

namespace testbay {

// Seconds on a clock that never jumps, and that stands still while this process is suspended.
double now();
// Seconds on the machine's monotonic clock, which goes on regardless. Other processes tell their times by it.
double machine_time();
// What `now` was at that time. If it lies inside a pause, the process that tells it was not suspended with
// this one, so that pause counts.
double from_machine_time(double time);
// Seconds since 1970, for comparing what happened on different machines.
double time_of_day();

// Until this is called, no pause is noticed. A freezer sends no signal, so a thread looks at the clock often,
// and a long gap between two looks is a pause. A busy event loop therefore does not look like one.
void watch_for_pauses();

}  // namespace testbay

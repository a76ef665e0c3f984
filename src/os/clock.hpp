// The clocks. Time limits use `now`, which leaves out the pauses in which the run was suspended.
#pragma once

namespace testbay {

// Seconds on a clock that never jumps, and that stands still while this process is suspended.
double now();
// Seconds on the monotonic clock, pauses included. Other processes report their times on this clock.
double machine_time();
// Converts a `machine_time` to what `now` was then. A pause that contains the time is not subtracted, because
// the process that reported the time was evidently running.
double from_machine_time(double time);
// Seconds since 1970, for comparing what happened on different machines.
double time_of_day();

// Starts to detect pauses. A cgroup freezer sends no signal, so a thread reads the clock often, and takes a
// long gap between two readings for a pause. It is a thread so that a busy event loop is not taken for one.
void watch_for_pauses();

}  // namespace testbay

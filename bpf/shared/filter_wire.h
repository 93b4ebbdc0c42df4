// --where, as the marker program runs it: steps that each test one argument and name the next step.
#pragma once

#include "wire.h"

// NOLINTBEGIN: this header is C

enum wire_filter_limit {
  WIRE_CONDITIONS = 16,
  WIRE_STEPS = WIRE_CONDITIONS * (WIRE_ARGS + 2),
};

enum wire_comparison {
  WIRE_SIGNED,
  WIRE_UNSIGNED,
  WIRE_WHOLE_TEXT,
  WIRE_TEXT_PREFIX,
  WIRE_TEXT_PART,
};
enum wire_outcome { WIRE_LESS = 1, WIRE_EQUAL = 2, WIRE_GREATER = 4 };  // unequal text is "less"

struct wire_condition {
  __u64 value;  // the number, or the text's length
  __u8 comparison;
  __u8 outcomes;  // those under which the condition holds
  __u8 padding[6];
  __u64 words[WIRE_TEXT / 8];  // the text
};

// In place of a step's `arg`. A span's start remembers the conditions that held, for its end.
enum wire_step_action { WIRE_REMEMBERS = 0xf0, WIRE_RECALLS };

// In place of a next step.
enum wire_verdict { WIRE_PASSES = 0xfe, WIRE_FAILS };

struct wire_step {
  __u8 condition, arg;
  __u8 if_true, if_false;  // earlier steps, so a filter always ends
};

struct wire_filter {
  __u64 first;
  struct wire_step steps[WIRE_STEPS];
  struct wire_condition conditions[WIRE_CONDITIONS];
};

// NOLINTEND

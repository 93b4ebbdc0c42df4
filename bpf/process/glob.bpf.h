// Matching a rule's glob against a text.
#pragma once

#include "process.h"

#define NO_STAR 0xffffffff
#define MOST_GLOB_STEPS (1 << 17)

struct glob {
  struct workspace* work;
  struct wire_rules* rules;
  struct text* text;
};

static __always_inline bool token_takes(struct wire_rules* rules, __u32 token, __u8 byte) {
  if (token < WIRE_ANY) return token == byte;
  if (byte == '/' || token == WIRE_OR_BELOW) return false;
  if (token == WIRE_ANY) return true;
  return rules->classes[(token - WIRE_FIRST_CLASS) % WIRE_CLASSES][byte / 8] >> (byte % 8) & 1;
}

// On a mismatch the latest star takes one more byte. As in the shell, it takes no slash.
static long glob_step(__u32 step, struct glob* glob) {
  typeof(glob->work->glob)* state = &glob->work->glob;
  const bool text_left = state->at < state->stop;
  const __u8 byte = glob->text->bytes[state->at & TEXT_MASK];
  if (state->token < state->end) {
    const __u32 token = glob->rules->tokens[state->token % WIRE_TOKENS];
    if (token == WIRE_STAR) {
      state->star_token = ++state->token;
      state->star_at = state->at;
      return 0;
    }
    if (token == WIRE_OR_BELOW && (!text_left || byte == '/')) return (state->matched = 1);
    if (text_left && token_takes(glob->rules, token, byte)) {
      state->token++;
      state->at++;
      return 0;
    }
  } else if (!text_left) {
    return (state->matched = 1);
  }
  if (state->star_token == NO_STAR || state->star_at >= state->stop) return 1;
  if (glob->text->bytes[state->star_at & TEXT_MASK] == '/') return 1;
  state->token = state->star_token;
  state->at = ++state->star_at;
  return 0;
}

// Matches a rule's glob against one of `texts`: the whole of both, or their base names.
// The text must have been read.
__noinline int glob_matches(struct workspace* work, __u32 rule_index, __u32 part, __u32 whole) {
  if (!work) return 0;
  struct glob glob = {work, active_rules(), &work->texts[at_most(part, WIRE_FILENAME)]};
  if (whole && glob.text->state && part != WIRE_CGROUP) return 0;
  const struct wire_rule* rule = &glob.rules->rules[rule_index % WIRE_RULES];
  work->glob.token = whole ? rule->first : rule->name;
  work->glob.end = rule->end;
  work->glob.at = whole ? glob.text->begin : glob.text->name;
  work->glob.stop = glob.text->end;
  work->glob.star_token = NO_STAR;
  work->glob.matched = 0;
  bpf_loop(MOST_GLOB_STEPS, glob_step, &glob, 0);
  return READ_ONCE(work->glob.matched);
}

// SQL text as PostgreSQL reads it. Any bytes are accepted, in time proportional to their number.
// `is_cut` says that the text is only the start of a longer one.
#pragma once

#include <string>
#include <string_view>

namespace proctap {

// `text` with "?" in place of each string and number, and of what is quoted within a comment.
// Where a setting of the server or a stray quote leaves a string's end in doubt, all the rest is
// masked.
std::string masked_sql(std::string_view text, bool is_cut);

// What statements have in common that differ only in their values, the length of their lists of
// values, their comments, the width of their spaces and the case of their keywords:
// "select * from t where a = ? and b in (...)". Masking a text does not change its shape.
std::string sql_shape(std::string_view text, bool is_cut);

}  // namespace proctap

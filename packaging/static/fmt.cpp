// Debian has no archive of fmt, so its headers give what its shared library holds.
#include <fmt/format-inl.h>

#include <locale>

// The templates that <fmt/format.h> only declares.
template auto fmt::detail::dragonbox::to_decimal(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal(double) noexcept -> decimal_fp<double>;
template auto fmt::detail::thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template char fmt::detail::decimal_point_impl(locale_ref);
template std::locale fmt::detail::locale_ref::get() const;
#if FMT_VERSION >= 100000
template void fmt::detail::vformat_to(buffer<char>&, string_view, vformat_args<>::type, locale_ref);
#endif

// Numbers as people read and type them. A result is returned by value, so
// `printf("%s", format_bytes(n).text)` needs no buffer; do not keep the pointer past the statement.
#ifndef ANALYZE_SUPPORT_UNITS_H
#define ANALYZE_SUPPORT_UNITS_H

#include <stdbool.h>
#include <stdint.h>

struct number_text {
    char text[32];
};

struct number_text format_count(uint64_t count);            // "1,234,567"
struct number_text format_bytes(uint64_t bytes);            // "412 B", "1.50 KiB", "23.4 MiB"
struct number_text format_duration(uint64_t duration_ns);   // "870 ns", "12.3 ms", "4m05s"
struct number_text format_share(double part, double whole); // "12.5%"; "-" of nothing
// These two take nanoseconds since 1970, and give local time.
struct number_text format_date(uint64_t date);        // "2026-03-14 15:09:26 CET"
struct number_text format_time_of_day(uint64_t date); // "15:09:26"
// A difference with its sign, as in format_change(-2048, format_bytes): "-2.00 KiB".
struct number_text format_change(int64_t change, struct number_text (*format)(uint64_t));

// "" for 1, else "s".
static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

// Each is false unless the whole text is one value that is not negative and fits.
bool parse_count(const char *text, uint64_t *count);
// "4096", "512K", "1.5GiB", "10 MB": K, M, G and T are powers of 1,024, in either case.
bool parse_size(const char *text, uint64_t *bytes);
// "250ms", "1.5s", with ns, us, ms, s, m or min, h, d. A bare number is seconds.
bool parse_duration(const char *text, uint64_t *duration_ns);
// "15:09", "15:09:26.5", or either after "2026-03-14" and a space or a T, in local time. Without a
// day it is that of `day_date`, and `days_later` on.
bool parse_date(const char *text, uint64_t day_date, int days_later, uint64_t *date);

#endif

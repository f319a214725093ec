#include "analyze/support/units.h"

#include "analyze/support/memory.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define SECOND_NS UINT64_C(1000000000)

__attribute__((format(printf, 1, 2))) static struct number_text formatted(const char *format, ...) {
    struct number_text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct number_text format_count(uint64_t count) {
    struct number_text digits = formatted("%" PRIu64, count);
    struct number_text result = {""};
    char *end = result.text;
    for (size_t i = 0, length = strlen(digits.text); i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits.text[i];
    }
    return result;
}

// Three significant digits, in the first of the units that keeps the number below `step`.
static struct number_text scaled(uint64_t amount, double step, const char *const *units) {
    if ((double)amount < step)
        return formatted("%" PRIu64 " %s", amount, units[0]);
    double value = (double)amount;
    for (; value >= step - 0.5 && units[1]; units++)
        value /= step;
    return formatted("%.*f %s", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value, *units);
}

struct number_text format_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL};
    return scaled(bytes, 1024, units);
}

struct number_text format_duration(uint64_t duration_ns) {
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    uint64_t seconds = duration_ns / SECOND_NS;
    if (seconds >= 3600)
        return formatted("%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
    if (seconds >= 100)
        return formatted("%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
    return scaled(duration_ns, 1000, units);
}

static struct tm local_time(uint64_t date) {
    struct tm local = {0};
    tzset();
    localtime_r(&(time_t){(time_t)(date / SECOND_NS)}, &local);
    return local;
}

struct number_text format_date(uint64_t date) {
    struct number_text result = {""};
    struct tm local = local_time(date);
    strftime(result.text, sizeof result.text, "%F %T %Z", &local);
    return result;
}

struct number_text format_time_of_day(uint64_t date) {
    struct tm local = local_time(date);
    return formatted("%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
}

struct number_text format_share(double part, double whole) {
    return whole == 0 ? formatted("-") : formatted("%.1f%%", 100 * part / whole);
}

struct number_text format_change(int64_t change, struct number_text (*format)(uint64_t)) {
    uint64_t size = change < 0 ? -(uint64_t)change : (uint64_t)change;
    return formatted("%s%s", change < 0 ? "-" : change ? "+" : "", format(size).text);
}

bool parse_count(const char *text, uint64_t *count) {
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

// Reads a plain decimal and returns the unit after it, or NULL.
static const char *parse_decimal(const char *text, long double *value) {
    char *end;
    *value = strtold(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return NULL;
    return end + (*end == ' ');
}

static bool round_to_integer(long double value, uint64_t *result) {
    if (value + 0.5L >= 0x1p64L)
        return false;
    *result = (uint64_t)(value + 0.5L);
    return true;
}

bool parse_size(const char *text, uint64_t *bytes) {
    static const char prefixes[] = "KMGT";
    long double value;
    const char *unit = parse_decimal(text, &value);
    if (!unit)
        return false;
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        value *= UINT64_C(1) << 10 * (prefix - prefixes + 1);
        unit += unit[1] == 'i' ? 2 : 1;
    }
    return (!*unit || strcasecmp(unit, "B") == 0) && round_to_integer(value, bytes);
}

bool parse_duration(const char *text, uint64_t *duration_ns) {
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        {"ns", 1},
        {"us", 1000},
        {"µs", 1000},
        {"ms", 1000000},
        {"s", SECOND_NS},
        {"", SECOND_NS},
        {"m", 60 * SECOND_NS},
        {"min", 60 * SECOND_NS},
        {"h", 3600 * SECOND_NS},
        {"d", 86400 * SECOND_NS},
    };
    long double value;
    const char *unit = parse_decimal(text, &value);
    for (size_t i = 0; unit && i < COUNT_OF(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return round_to_integer(value * units[i].ns, duration_ns);
    return false;
}

bool parse_date(const char *text, uint64_t day_date, int days_later, uint64_t *date) {
    struct tm local = local_time(day_date), typed = {0};
    const char *rest = isdigit((unsigned char)*text) ? strptime(text, "%F", &typed) : NULL;
    local.tm_mday += days_later;
    if (rest && (*rest == ' ' || *rest == 'T')) {
        local = typed;
        text = rest + 1;
    }
    rest = isdigit((unsigned char)*text) ? strptime(text, "%H:%M", &typed) : NULL;
    long double seconds = 0;
    if (rest && *rest == ':')
        rest = parse_decimal(rest + 1, &seconds);
    if (!rest || *rest || seconds >= 61)
        return false;
    local.tm_hour = typed.tm_hour;
    local.tm_min = typed.tm_min;
    local.tm_sec = 0;
    local.tm_isdst = -1;
    time_t minute = mktime(&local);
    return minute >= 0 && round_to_integer(((long double)minute + seconds) * SECOND_NS, date);
}

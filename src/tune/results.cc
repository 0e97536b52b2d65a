#include "tune/results.h"

#include <cmath>

#include "base/error.h"
#include "base/integers.h"
#include "tune/binary_results.h"

namespace stretto::tune {
namespace {

constexpr int64_t kFileVersion = 3;
constexpr std::string_view kOwnName = "stretto";
constexpr int64_t kNanosInSecond = 1'000'000'000;

}  // namespace

std::string Key::digest() const {
  uint64_t hash = hash_combine(is_current() ? kGeneratorVersion : version, device.size() << 32);
  for (const std::string* part : {&device, &kernel}) {
    for (unsigned char c : *part) hash = hash_combine(hash, c);
  }
  return fmt::format("{:016x}", hash_combine(hash, kernel.size()));
}

Result make_result(const Settings& settings, double seconds) {
  Result result{"result"};
  if (const int64_t nanos = std::llround(seconds * kNanosInSecond); nanos > 0) {
    TextProto& time = result.add_message("run_time");
    if (nanos >= kNanosInSecond) time.add_integer("seconds", nanos / kNanosInSecond);
    time.add_integer("nanos", nanos % kNanosInSecond);
  }
  TextProto& other = result.add_message("other");
  other.add_string("name", kOwnName);
  other.add_message("config").add_message(kAnyString).add_string("value", to_string(settings));
  return result;
}

std::optional<Settings> settings_of(const Result& result) {
  const TextProto* other = result.find("other");
  if (other == nullptr || other->string_of("name") != kOwnName || result.find("failure") != nullptr) return {};
  const TextProto* config = other->find("config");
  const std::optional<std::string> text = config != nullptr ? string_in_any(*config) : std::nullopt;
  return text ? std::optional(parse_settings(*text)) : std::nullopt;
}

double seconds_of(const Result& result) {
  const TextProto* time = result.find("run_time");
  return time == nullptr ? 0 : time->number_of("seconds") + time->number_of("nanos") / kNanosInSecond;
}

const Result* find_result(const Results& results, Key key) {
  for (int64_t version : {kGeneratorVersion, int64_t{0}}) {
    key.version = version;
    if (const auto found = results.find(key); found != results.end()) return &found->second;
  }
  return nullptr;
}

void put_result(Results& results, const Key& key, const Result& result) {
  if (key.is_current()) results.erase({key.device, key.kernel, key.version == 0 ? kGeneratorVersion : 0});
  results[key] = result;
}

std::string print_results(const Results& results, Format format) {
  TextProto file;
  file.add_integer("version", kFileVersion);
  for (const auto& [key, result] : results) {
    TextProto& entry = file.add_message("results");
    entry.add_string("device", key.device);
    entry.add_string("hlo", key.kernel);
    entry.fields.push_back(result);
    if (key.version != 0) entry.add_integer("version", key.version);
  }
  return format == Format::kText ? to_string(file) : to_binary(file);
}

Results parse_results(std::string_view bytes, Format format, std::string_view source) {
  const TextProto file = format == Format::kText ? parse_text_proto(bytes, source) : from_binary(bytes, source);
  if (const int64_t version = file.integer_of("version"); version != kFileVersion) {
    fail(ErrorCode::kInvalidArgument, "{}: the tuning results have version {}, and only version {} can be read", source,
         version, kFileVersion);
  }
  check_schema(file);
  Results results;
  for (const TextProto* entry : file.all("results")) {
    const TextProto* result = entry->find("result");
    results[{entry->string_of("device"), entry->string_of("hlo"), entry->integer_of("version")}] =
        result != nullptr ? *result : Result{"result"};
  }
  return results;
}

}  // namespace stretto::tune

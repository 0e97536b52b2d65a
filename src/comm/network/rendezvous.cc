#include "comm/network/rendezvous.h"

#include "runtime/event.h"

namespace stretto::network {
namespace {

// One field named process, whatever `write` does.
std::string record_text(const std::function<void(TextProto&)>& write) {
  TextProto message;
  TextProto& record = message.add_message("process");
  try {
    write(record);
  } catch (const std::exception&) {
    const Error error = current_error();
    record.fields.clear();
    record.add_integer("error_code", static_cast<int>(error.code()));
    record.add_string("error", error.what());
  }
  return to_string(message);
}

}  // namespace

// Process 0 reads each record and publishes them together, so the store serves 2n reads and not n².
std::string Rendezvous::gather(const std::string& prefix, const std::string& own) {
  if (process_ != 0) {
    store_.put(prefix + std::to_string(process_), own);
    return store_.get(prefix + "all");
  }
  std::string all = own;
  for (int process = 1; process < process_count_; ++process) {
    try {
      all += store_.get(prefix + std::to_string(process));
    } catch (const Error& error) {
      all += record_text([&](TextProto&) { fail(error.code(), "it was not heard from ({})", error.what()); });
      break;
    }
  }
  store_.put(prefix + "all", all);
  return all;
}

std::vector<TextProto> Rendezvous::exchange(const std::function<void(TextProto&)>& write) {
  const std::string all = gather(fmt::format("{}/{}/", name_, round_++), record_text(write));
  std::vector<TextProto> records = parse_text_proto(all, "the job's start-up records").fields;
  for (size_t process = 0; process < records.size(); ++process) {
    if (const TextProto* error = records[process].find("error")) {
      const int64_t code = records[process].integer_of("error_code");
      const bool is_code = code > 0 && code <= static_cast<int>(ErrorCode::kUnavailable);  // 0 would mean success.
      fail(is_code ? static_cast<ErrorCode>(code) : ErrorCode::kUnknown, "process {} cannot join the job: {}", process,
           error->string());
    }
  }
  if (std::ssize(records) != process_count_) {
    fail(ErrorCode::kFailedPrecondition, "process 0 counts {} processes, and process {} counts {}", records.size(),
         process_, process_count_);
  }
  return records;
}

}  // namespace stretto::network

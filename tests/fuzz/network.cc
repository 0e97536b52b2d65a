// What process 0 of two reads from the other: its start-up record, and then frames, some of which hold notices.
// An input is a record, or a list of events that mixes the peer's frames with this process's own calls.
#include <cstring>

#include "base/error.h"
#include "comm/network/inbox.h"
#include "comm/network/rendezvous.h"
#include "comm/switchboard.h"
#include "compiler/target_machine.h"
#include "fuzz/targets.h"
#include "ir/hlo_parser.h"
#include "job/members.h"

namespace stretto::fuzz {
namespace {

using network::Deferred;
using network::FrameHeader;

enum Event : uint8_t { kFrame, kPaddedMessage, kAbandon, kGoodbye, kReceive, kCancel, kLaunch, kBegin, kEventCount };

constexpr std::string_view kProgram = R"(HloModule m, num_partitions=2, is_partitioned=true
main {
  x = f32[4] parameter(0)
  sum = f32[4] all-reduce(x)
})";

// Zeros follow the end of the input.
template <typename T>
T take(std::string_view& input) {
  T value{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

std::string take_bytes(std::string_view& input) {
  const size_t size = take<uint8_t>(input);
  std::string bytes(input.substr(0, size));
  input.remove_prefix(bytes.size());
  return bytes;
}

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// A transport with the real inbox and no network.
class Process final : public Transport, public comm::RunListener {
 public:
  // The last message that it sent.
  std::string sent;

  int process() const override { return 0; }
  int process_count() const override { return 2; }
  std::unique_ptr<NetworkBuffer> allocate(int64_t) override { return nullptr; }
  void send(int, uint64_t, std::span<const std::byte> data, Completion completion) override {
    sent.assign(reinterpret_cast<const char*>(data.data()), data.size());
    completion(nullptr);
  }
  void receive(int, uint64_t tag, std::span<std::byte> data, Completion completion) override {
    awaited_ = {.tag = tag, .message_bytes = std::ssize(data)};
    inbox_.receive(tag, data, std::move(completion), deferred_);
  }
  void cancel(const std::function<bool(uint64_t)>& test) override { inbox_.cancel(test, failure_, deferred_); }

  void fail(const Error&, bool) override {}
  void peer_waits(int peer, const comm::Milestone& milestone) override { log_.peer_waits(peer, milestone); }
  void peer_ended(int peer, int64_t collectives) override { log_.peer_ended(peer, collectives); }

  // Whether every frame was in its place.
  static bool run(std::string_view input, std::string* last_sent = nullptr) {
    const auto self = std::make_shared<Process>();
    const auto switchboard = std::make_shared<comm::Switchboard>(*self);
    switchboard->open();
    while (!input.empty()) {
      const auto event = static_cast<Event>(take<uint8_t>(input) % kEventCount);
      if (event == kLaunch) switchboard->announce(switchboard->number_run(wiring()), wiring(), self);
      self->handle(event, input);
    }
    self->handle(kGoodbye, input);
    if (last_sent != nullptr) *last_sent = self->sent;
    return self->is_in_order_;
  }

 private:
  static const comm::Wiring& wiring() {
    static const Module module = parse_hlo(kProgram);
    static const comm::Wiring only(module, {{0, 1}, {0, 1}}, 0, 1, comm::Shaping::of({}), Cargo::kData);
    return only;
  }

  void handle(Event event, std::string_view& input) {
    if (event == kFrame) {
      const auto header = take<FrameHeader>(input);
      deliver(header, take_bytes(input));
    } else if (event == kPaddedMessage) {
      std::string message = take_bytes(input);
      message.resize(awaited_.message_bytes, message.empty() ? '\0' : message.back());
      deliver(awaited_, message);
    } else if (event == kAbandon) {
      inbox_.abandon();
    } else if (event == kGoodbye) {
      inbox_.close(failure_, deferred_);
    } else if (event == kReceive) {
      const auto buffer = std::make_shared<std::vector<std::byte>>(take<uint8_t>(input));
      inbox_.receive(take<uint8_t>(input), *buffer, [buffer](const std::exception_ptr&) {}, deferred_);
    } else if (event == kCancel) {
      cancel([tag = take<uint8_t>(input)](uint64_t other) { return other == tag; });
    } else if (event == kBegin) {
      comm::Milestone milestone;
      log_.begin(wiring().groups.front(), milestone);
    }
    while (!deferred_.empty()) {
      for (const auto& call : std::exchange(deferred_, {})) call();
    }
  }

  void deliver(const FrameHeader& header, const std::string& payload) {
    try {
      inbox_.deliver(header, std::as_bytes(std::span(payload)), deferred_);
    } catch (const Error&) {
      is_in_order_ = false;
      inbox_.close(failure_, deferred_);
    }
  }

  const std::exception_ptr failure_ = std::make_exception_ptr(Error(ErrorCode::kCancelled, "cancelled"));
  network::Inbox inbox_{1};
  Deferred deferred_;
  FrameHeader awaited_{};
  comm::PathLog log_{"m"};
  bool is_in_order_ = true;
};

class OneRecord final : public network::KeyValueStore {
 public:
  explicit OneRecord(std::string_view record) : record_(record) {}
  void put(const std::string&, const std::string&) override {}
  std::string get(const std::string&) override { return record_; }

 private:
  std::string record_;
};

const TextProto& own_record() {
  static const TextProto record = [] {
    TextProto fields{"process"};
    job::describe_this_process({}, {"none", "", true}, fields);
    return fields;
  }();
  return record;
}

void read_record(std::string_view input) {
  OneRecord store(input);
  std::vector<TextProto> records;
  try {
    records = network::Rendezvous(store, "job", 0, 2).exchange([](TextProto& record) { record = own_record(); });
  } catch (const Error& error) {
    fail(ErrorCode::kUnavailable, "{}", error.what());  // The peer chooses the code.
  }
  const std::vector<job::Member> members = job::read_members(records);
  const cpu::Machine machine = least_of(members[0].machine, members[1].machine);
  STRETTO_CHECK(!name_of(machine.isa).empty() && machine.threads > 0 && members[1].devices > 0);
}

}  // namespace

bool run_network(std::string_view input) {
  return input.starts_with('p') ? accepts([&] { read_record(input); }) : Process::run(input);
}

Seeds network_seeds() {
  Seeds seeds = {to_string(TextProto{.fields = {own_record()}}), "process { error_code: 3 error: 'no' }"};
  const auto frame = [](int64_t offset) {
    return bytes_of(kFrame) + bytes_of(FrameHeader{.tag = 7, .message_bytes = 8, .offset = offset}) + "\4data";
  };
  const std::string receive = bytes_of(kReceive) + "\10\7";
  seeds.push_back(receive + frame(0) + frame(4));
  seeds.push_back(frame(0) + receive + bytes_of(kAbandon) + frame(0) + frame(4) + bytes_of(kCancel) + "\7");

  std::string notice;
  Process::run(bytes_of(kLaunch), &notice);
  notice.resize(120);
  for (char kind = 0; kind < 4; ++kind) {
    notice[0] = kind;
    const std::string message = bytes_of(kPaddedMessage) + static_cast<char>(notice.size()) + notice;
    seeds.push_back(bytes_of(kLaunch) + bytes_of(kBegin) + message + bytes_of(kBegin));
    seeds.push_back(message + bytes_of(kLaunch));
  }
  return seeds;
}

}  // namespace stretto::fuzz

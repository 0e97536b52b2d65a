#include "base/cancellation.h"

#include <future>

#include <gmock/gmock.h>

#include "base/error.h"

namespace stretto {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(RunAbandonably, GivesTheResultOrTheError) {
  const Cancellable work;
  for (const Cancellable* owner : {&work, static_cast<const Cancellable*>(nullptr)}) {
    EXPECT_EQ(run_abandonably(owner, [] { return "code"; }), "code");
    const auto faulty = []() -> std::string { fail(ErrorCode::kInternal, "malformed"); };
    EXPECT_THAT([&] { run_abandonably(owner, faulty); }, ThrowsMessage<Error>(HasSubstr("malformed")));
  }
}

TEST(RunAbandonably, ReturnsOnCancellationWhileTheWorkGoesOn) {
  const auto released = std::make_shared<std::promise<void>>(), finished = std::make_shared<std::promise<void>>();
  const std::future<void> end = finished->get_future();
  const auto stuck = [released, finished, release = released->get_future().share()] {
    Cancellable::cancel_all();
    release.wait();
    finished->set_value();
    return "unwanted";
  };
  const Cancellable work;
  EXPECT_THAT([&] { run_abandonably(&work, stuck); }, ThrowsMessage<Error>(HasSubstr("interrupted")));
  released->set_value();
  end.wait();
}

TEST(RunAbandonably, StartsNothingOnceCancelled) {
  const Cancellable work;
  Cancellable::cancel_all();
  const auto unwanted = [] {
    ADD_FAILURE();
    return "";
  };
  EXPECT_THROW(run_abandonably(&work, unwanted), Error);
}

}  // namespace
}  // namespace stretto

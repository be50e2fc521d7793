#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <optional>
#include <utility>

#include "fovea/rpc/call.h"

namespace fovea::server {

// The course of a call that is a stream each way: back-pressure, stalls, draining and its end.
// `Base` is a Call with a session(), which is a Session.
template <typename Base>
class StreamCall : public Base {
 public:
  using Base::Base;

 private:
  // What the stall timeout is running for.
  enum class Awaited { kNothing, kChunk, kWork };

  // Gives the session a message. Throws an Error only for bytes that are no such message.
  virtual void Feed(grpc::ByteBuffer& message) = 0;
  // Writes more of the answer in hand, or starts the next. False if there is nothing to write.
  virtual bool KeepAnswering() = 0;
  // Follows each stall timeout in which the caller has asked for nothing.
  virtual void OnIdle() {}

  void OnMessage(grpc::ByteBuffer& message) override {
    if (input_ended_ || stopping()) return;
    progress_bytes_ += message.Length();
    try {
      Feed(message);
    } catch (const Error& error) {
      OnEndOfInput();
      last_word_ = error;  // What came before it is still answered.
    }
  }

  void OnEndOfInput() override {
    input_ended_ = true;
    this->session().Interrupt("the stream ended", Reason::kInvalidRequest);
  }

  void OnRevoked(const Error& error) override {
    input_ended_ = true;
    this->session().Interrupt(error.what(), error.reason());
    last_word_ = error;  // What it has taken is still answered.
  }

  bool AwaitsWork() const override { return awaited_ == Awaited::kWork; }

  void OnStalledInput() override {
    if (std::exchange(awaited_, Awaited::kNothing) == Awaited::kWork) return OnIdle();
    const Seconds timeout = this->backend().settings.stall_timeout;
    this->session().Interrupt(fmt::format("the caller stalled for {:g} s", timeout.count()),
                              Reason::kDeadlineExceeded);
  }

  // A server that drains takes the rest of an upload, but nothing new.
  bool stopping() { return this->backend().draining && !this->session().uploading(); }

  void Proceed() override {
    auto& session = this->session();
    if (session.must_give_way()) return this->CutOff();
    session.Advance();
    if (!KeepAnswering() && session.idle() && (input_ended_ || stopping())) return Conclude();
    if (!this->reading() && !input_ended_ && !stopping() && session.WantsInput()) this->Read();

    const Awaited awaited = WhatIsAwaited();
    if (std::exchange(awaited_, awaited) != awaited ||
        progress_bytes_ >= StallWatch::kLeastProgressBytes) {
      progress_bytes_ = 0;
      this->ExpectInput(awaited != Awaited::kNothing);
    }
  }

  // While the server is not reading, the caller cannot be late.
  Awaited WhatIsAwaited() {
    if (!this->reading() || input_ended_) return Awaited::kNothing;
    if (this->session().uploading()) return Awaited::kChunk;
    return this->session().idle() && !this->writing() ? Awaited::kWork : Awaited::kNothing;
  }

  void Conclude() {
    if (last_word_) return this->Fail(*last_word_);
    if (input_ended_) return this->Succeed();
    this->Fail(
        {Reason::kUnavailable,
         fmt::format("the server is stopping; send the unanswered {} to another", this->Unit())});
  }

  bool input_ended_ = false;
  Awaited awaited_ = Awaited::kNothing;
  size_t progress_bytes_ = 0;
  std::optional<Error> last_word_;
};

}  // namespace fovea::server

// Another of our programs, run as a filter. Whatever happens to it, this process goes on.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdio>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "fovea/image/bytes.h"
#include "fovea/image/reader.h"

namespace fovea::image {

class ChildProcess {
 public:
  // The program lies beside this one or on PATH. Its standard input is a file that holds `input`.
  // `checkpoint` is that of the Limits, and is called while waiting.
  ChildProcess(std::vector<std::string> command, Bytes input,
               const std::function<void()>* checkpoint);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();  // Kills it.

  // Fills `out` from its standard output. Returns false if that ends first.
  bool Read(std::span<std::byte> out);

 private:
  const std::function<void()>* checkpoint_;
  Owned<FILE, fclose> output_;
  pid_t pid_ = 0;
};

}  // namespace fovea::image

#include "fovea/net/socket.h"

#include <fcntl.h>
#include <linux/tcp.h>  // glibc's tcp_info lacks the byte counts.
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "fovea/net/unique_fd.h"

namespace fovea::server {
namespace {

ino_t InodeOf(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

bool IsTcp(int fd) {
  int domain = AF_UNIX;
  socklen_t size = sizeof(domain);
  getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size);
  return domain != AF_UNIX;
}

}  // namespace

BorrowedSocket::BorrowedSocket(int fd) : fd_(fd), is_tcp_(IsTcp(fd)), inode_(InodeOf(fd)) {}

bool BorrowedSocket::open() const { return inode_ != 0 && InodeOf(fd_) == inode_; }

TcpCounters BorrowedSocket::counters() const {
  tcp_info info{};
  socklen_t size = sizeof(info);
  if (!is_tcp_ || getsockopt(fd_, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || !open()) return {};
  return {.received_bytes = info.tcpi_bytes_received,
          .delivered_bytes = info.tcpi_bytes_acked,
          .unsent_bytes = info.tcpi_notsent_bytes,
          .since_received = std::chrono::milliseconds(info.tcpi_last_data_recv)};
}

uint64_t BorrowedSocket::queued_bytes() const {
  int bytes = 0;
  return open() && ioctl(fd_, TIOCOUTQ, &bytes) == 0 && open() ? bytes : 0;
}

void BorrowedSocket::Shutdown() const {
  const UniqueFd held(fcntl(fd_, F_DUPFD_CLOEXEC, 0));  // So that it cannot change after the check.
  if (InodeOf(held.get()) == inode_) shutdown(held.get(), SHUT_RDWR);
}

}  // namespace fovea::server

#include "state/store.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "base/sha256.hpp"
#include "state/run_lock.hpp"

namespace migrate::state {
namespace {

class StoreTest : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "store-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name = "state.db") const { return folder_ + "/" + name; }

  static std::string body(std::int64_t seq) {
    return R"({"seq":)" + std::to_string(seq) + R"(,"pad":")" + std::string(3000, 'x') + R"("})";
  }

  static void append(Store& store, int count) {
    Store::Transaction transaction(store);
    for (std::int64_t seq = store.head().seq + 1; count-- > 0; ++seq) transaction.append(body(seq));
    transaction.commit();
  }

  static std::int64_t events_in(const Store& store) {
    std::int64_t count = 0;
    store.follow({}, [&](const StoredEvent& event) { EXPECT_EQ(event.body, body(++count)); });
    return count;
  }

 private:
  std::string folder_;
};

TEST(Hash, IsWhatSha256sumGives) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(chain_hash("a", "b"), sha256("a\nb\n"));
}

TEST_F(StoreTest, OpeningToReadCreatesNothing) {
  EXPECT_FALSE(Store::open_existing(path()));
  EXPECT_FALSE(std::filesystem::exists(path()));
}

TEST_F(StoreTest, WhatIsNotCommittedIsGone) {
  Store store = Store::create_or_open(path());
  append(store, 2);
  {
    Store::Transaction dropped(store);
    dropped.append(body(3));
    dropped.put_evidence(sha256("lost"), "lost");
  }
  EXPECT_EQ(events_in(store), 2);
  EXPECT_FALSE(store.evidence(sha256("lost")));
}

TEST_F(StoreTest, AWriterKilledMidwayLeavesTheLogAsItWas) {
  {
    Store store = Store::create_or_open(path());
    append(store, 3);
  }
  const pid_t child = fork();
  if (child == 0) {
    Store store = Store::create_or_open(path());
    Store::Transaction transaction(store);
    // More than SQLite's cache holds, so that pages reach the file before the commit.
    for (int seq = 4; seq < 3000; ++seq) transaction.append(body(seq));
    raise(SIGKILL);
  }
  waitpid(child, nullptr, 0);
  ASSERT_GT(std::filesystem::file_size(path()), 1'000'000U);
  EXPECT_EQ(events_in(*Store::open_existing(path())), 3);
}

TEST_F(StoreTest, EvidenceIsKeptByteForByteHoweverOftenItComes) {
  Store store = Store::create_or_open(path());
  const std::string bytes("\0\xff'; DROP TABLE events; --", 26);
  Store::Transaction transaction(store);
  transaction.put_evidence(sha256(bytes), bytes);
  transaction.put_evidence(sha256(bytes), bytes);
  transaction.commit();
  EXPECT_EQ(store.evidence(sha256(bytes)), bytes);
}

TEST_F(StoreTest, AReaderInTheMiddleOfTheLogDoesNotStallAWriter) {
  Store writer = Store::create_or_open(path());
  append(writer, 1000);
  std::int64_t last = 0;
  Store::open_existing(path())->follow({}, [&](const StoredEvent& event) {
    if (event.seq == 10) append(writer, 1);
    last = event.seq;
  });
  EXPECT_EQ(last, 1001);
}

TEST_F(StoreTest, ACutFileNeverReadsAsAShorterSoundLog) {
  {
    Store store = Store::create_or_open(path());
    append(store, 40);
  }
  std::int64_t most_salvaged = 0;
  for (auto size = std::filesystem::file_size(path()) - 4096; size >= 4096; size -= 4096) {
    std::filesystem::resize_file(path(), size);
    EXPECT_THROW(events_in(*Store::open_existing(path())), StoreError) << size;
    try {
      Store::open_damaged(path()).scan(
          0, [&](const StoredEvent& event) { most_salvaged = std::max(most_salvaged, event.seq); });
    } catch (const StoreError& error) {
      EXPECT_FALSE(error.next().empty());
    }
  }
  EXPECT_GE(most_salvaged, 38);
}

TEST_F(StoreTest, TheRunLockNamesItsHolderAndDiesWithIt) {
  const pid_t child = fork();
  if (child == 0) {
    const RunLock lock(path("lock"), "ana");
    raise(SIGSTOP);
    _exit(0);
  }
  waitpid(child, nullptr, WUNTRACED);
  EXPECT_EQ(RunLock::holder(path("lock")), "ana");
  EXPECT_THROW(RunLock(path("lock"), "ben"), StoreError);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_FALSE(RunLock::holder(path("lock")));
  EXPECT_NO_THROW(RunLock(path("lock"), "ben"));
}

}  // namespace
}  // namespace migrate::state

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "tests/steps/support/corpus.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

std::string two_hosts() { return read_file("tests/steps/nccl/fixtures/two-hosts.log"); }

std::string with(std::string text, std::string_view old_part, std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

std::string prefixed(const std::string& text, std::string_view prefix, std::string_view line_end) {
  std::string all;
  for (const auto line : split_lines(text)) all += fmt::format("{}{}{}", prefix, line, line_end);
  return all;
}

std::string table(std::string_view columns, std::string_view rows) {
  return fmt::format(
      "# nThread 1 nGpus 1 minBytes 1\n#   Rank  0 Pid 7 on a device  0 [0x00] V100\n# {}\n{}\n"
      "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1\n",
      columns, rows);
}

TEST(NcclTests, RejoinsRowsUnderEveryLaunchersLabels) {
  for (const char* prefix : {"", " 0: ", "[1,0]<stdout>:", "[prterun-a-1@1,0]<stdout>: ", "2026-01-05T10:00:00.1Z ",
                             "(head, rank=0, pid=38) [1,0]<stdout>:", "P1 0: ", " 3: [default0]:", "[0] ",
                             "[0]<stdout>:", "gpu-9: ", "\x1b[36mtrain/0 \x1b[0m"}) {
    for (const char* line_end : {"\n", "\r\n"}) {
      SCOPED_TRACE(prefix);
      const auto log = prefixed(two_hosts(), prefix, line_end);
      const auto parsed = parse_as("nccl-tests", log);
      EXPECT_EQ(parsed.error, "");
      EXPECT_EQ(parsed.value("busbw"), Reading(47.5));
      EXPECT_EQ(parsed.value("busbw_in_place"), Reading(47.6));
      EXPECT_EQ(parsed.value("peak_busbw"), Reading(48.0));
      EXPECT_EQ(parsed.value("size_bytes"), Reading(8589934592.0));
      EXPECT_EQ(parsed.value("ranks"), Reading(2.0));
      EXPECT_EQ(parsed.value("hosts"), Reading(2.0));
      EXPECT_EQ(parse_as("nccl-debug", log).value("gdrdma_channels"), Reading(4.0));
      EXPECT_EQ(parse_as("nccl-debug", log).value("hosts"), Reading(2.0));
    }
  }
}

TEST(NcclTests, JoinsThePiecesOfLinesThatMpirunTags) {
  const auto log = two_hosts();
  for (const char* tag : {"[1,{}]<stdout>:", "[prterun-a-1@1,{}]<stdout>: ", "[{}]<stdout>:"}) {
    for (const std::size_t piece : {5U, 17U, 64U}) {
      // Another rank's line comes after each piece.
      std::string tagged;
      for (const auto line : split_lines(log)) {
        for (std::size_t at = 0; at < line.size(); at += piece)
          tagged += fmt::format(fmt::runtime(tag), 0) + std::string(line.substr(at, piece)) +
                    fmt::format(fmt::runtime(tag), 1) + "loaded 1 2 3 4\n";
        tagged += fmt::format(fmt::runtime(tag), 0) + "\n";
      }
      for (const char* format : {"nccl-tests", "nccl-debug"})
        EXPECT_TRUE(parse_as(format, tagged).measurements == parse_as(format, log).measurements)
            << format << tag << piece;
    }
  }
}

TEST(NcclTests, TakesItsColumnsFromTheHeader) {
  constexpr const char* kNew = "size count type redop root time algbw busbw #wrong time algbw busbw #wrong";
  const std::vector<std::pair<std::string, std::string>> layouts{
      {"size count type redop time algbw busbw error time algbw busbw error",
       "8 2 float sum 1 2 3.5 2e-07 4 5 6 1e+00"},
      {"size count type redop time algbw busbw error time algbw busbw error", "8 2 float 1 2 3.5 N/A 4 5 6 N/A"},
      {"size count type time algbw busbw error time algbw busbw error", "8 2 half 1 2 3.5 0e+00 4 5 6 0e+00"},
      {"size count type root time algbw busbw error time algbw busbw error", "8 2 int8 0 1 2 3.5 N/A 4 5 6 N/A"},
      {"size count type redop root cputime algbw busbw #wrong cputime algbw busbw #wrong timestamp",
       "8 2 bfloat16 none 0 1 2 3.5 0 4 5 6 N/A 2026-01-05 10:00:00"},
      {"size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw busbw #wrong i_min i_max "
       "i_p99 i_cv%",
       "8 2 f8e4m3 sum -1 1 2 3.5 0 7 7 7 7 4 5 6 0 7 7 7 7"},
      {kNew, "8 2 float sum -1[1,0]<stdout>: 1 2 3.5 0[1,0]<stdout>: 4 5 6 0"},
      {kNew, "[0] 8 2 float sum -1[0]  1 2 3.5 0[0]  4 5 6 0"},
      {kNew, " 0: 8 2 float sum -1\n 7: devices 0 1 2 3\n 0: 1 2 3.5 0 4 5 6 0"},
      {kNew, " 0: 8 2 float sum -1 0: 1 2 3.5 0 0: 4 5 6 0"},
      {kNew, "[default0]:8 2 float sum -1 1 2 3.5 0[default1]:a:7:7 [1] NCCL INFO 1 2 3 4\n[default0]: 4 5 6 0"},
      {kNew, "8 2 float sum -1 1 2 3.5 0[1,1]<stdout>:a:7:7 [1] NCCL INFO 1 2 3 4\n[1,0]<stdout>: 4 5 6 0"},
      {kNew, "8 2 float sum -1 1 2 3.5 0libfabric:77:16::core():191<warn> failed 3 times\n 4 5 6 0"},
      {kNew, "8 2 float sum -1 1 2 3.5 0[2026-01-05 10:00:00] a:7:7 [0] init.cc:1 NCCL WARN 1 2 3 4\n 4 5 6 0"},
      {kNew, "8 2 float sum -1 1 2 9 0 4 5 9 0\n8 2 float max -1 1 2 3.5 0 4 5 6 0"},
  };
  for (const auto& [columns, rows] : layouts) {
    const auto parsed = parse_as("nccl-tests", table(columns, rows));
    EXPECT_EQ(parsed.value("busbw"), Reading(3.5)) << rows << parsed.error;
    EXPECT_EQ(parsed.value("busbw_in_place"), Reading(6.0)) << rows;
  }
}

TEST(NcclTests, ReadsTheNamedSizeAndProgram) {
  const auto both = two_hosts() + with(with(two_hosts(), "all_reduce", "sendrecv"), "47.50       0", "9.50       0");
  EXPECT_EQ(parse_as("nccl-tests", both).value("busbw"), Reading(47.5));
  EXPECT_EQ(parse_as("nccl-tests", both, Value::Map{{"program", "sendrecv"}}).value("busbw"), Reading(9.5));
  EXPECT_EQ(parse_as("nccl-tests", both, Value::Map{{"size", "4GiB"}}).value("busbw"), Reading(48.0));
  const auto capped = with(two_hosts(), "#\n", "# Reducing maxBytes to 13000000000 due to memory limitation\n");
  EXPECT_THAT(parse_as("nccl-tests", capped, Value::Map{{"size", "16GiB"}}).error,
              HasSubstr("GPU memory allowed only"));
}

TEST(NcclTests, RefusesFailedRunsWithTheirCause) {
  const auto log = two_hosts();
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {"bash: all_reduce_perf: command not found\n", "no run"},
      {with(log, "47.60       0", "47.60      12"), "12 wrong values at 8 GiB"},
      {with(log, ": 0 OK", ": 2 FAILED"), "2 out of bounds"},
      {with(log, ": 47.8", ": 47.8 FAILED"), "NCCL_TESTS_MIN_BW"},
      {with(log, "Rank  1", "Rank  2"), "gaps"},
      {with(log, "  89292.5   48.10   48.10       0\n", ""), "garbled row at 4 GiB"},
      {log + "gpu02: Test CUDA failure common.cu:9 'out of memory'\n", "gpu02: Test CUDA failure"},
      {log + "# nccl-tests version 2.17.6\n", "run 2"},
      {log.substr(0, log.find("  4294967296    1")), "header but no results"},
      {log.substr(0, log.find("# Out of")), "cut off"},
  };
  for (const auto& [text, cause] : cases) EXPECT_THAT(parse_as("nccl-tests", text).error, HasSubstr(cause));
  for (std::size_t end = 0; end <= log.find("# Avg"); ++end)
    EXPECT_NE(parse_as("nccl-tests", log.substr(0, end)).error, "");
}

TEST(NcclTests, ReadsJson) {
  const auto json = read_file("tests/steps/nccl/fixtures/two-hosts.json");
  const auto parsed = parse_as("nccl-tests", json);
  EXPECT_EQ(parsed.value("busbw"), Reading(30.0));
  EXPECT_EQ(parsed.value("ranks"), Reading(4.0));
  EXPECT_EQ(parsed.value("hosts"), Reading(2.0));
  EXPECT_THAT(parse_as("nccl-tests", with(json, "null", "3")).error, HasSubstr("wrong values"));
  EXPECT_THAT(parse_as("nccl-tests", with(json, "out_of_bounds", "errors")).error, HasSubstr("closing summary"));
}

TEST(NcclDebug, CountsChannelsByRoute) {
  struct Case {
    const char* log;
    double net, socket, gdrdma;
  };
  for (const auto& [log, net, socket, gdrdma] : std::vector<Case>{
           {"a:1:2 [0] NCCL INFO Ring 00 : 3 -> 0 [receive] via NET/Socket/0\n", 1, 1, 0},
           {"a:1:2 [0] NCCL INFO Channel 01 : 2[c7] -> 0[87] [send] via NET/AWS Libfabric/5/GDRDMA\n", 1, 0, 1},
           {"NCCL INFO Channel 00/0 : 6[4f] -> 3[9d] [receive] via NET/IB/1/Shared\n", 1, 0, 0},
           {"a:1:2 [0] NCCL INFO NET/OFI Selected Provider is tcp (found 1 nics)\n"
            "a:1:2 [0] NCCL INFO Channel 00 : 1 -> 0 [send] via NET/Libfabric/0\n",
            1, 1, 0},
           {"a:1:2 [0] NCCL INFO Using network Socket\na:1:2 [0] NCCL INFO Channel 00 : 0 -> 1 via P2P/IPC\n", 0, 0, 0},
           {"a:1:2 [0] NCCL INFO Channel 00 : 0 -> 4 via P2P/MNNVL\nb:1:2 [0] NCCL INFO Init COMPLETE\n", 0, 0, 0},
           {"b:1:2 [0] NCCL INFO Init START\n"
            "a:1:2 [0] NCCL INFO Channel 00 : 0 [send] via NET/IB/0b:1:2 [0] NCCL INFO 0 [send] via NET/IB/0/GDRDMA\n",
            1, 0, 1},
       }) {
    const auto parsed = parse_as("nccl-debug", log);
    EXPECT_EQ(parsed.value("net_channels"), Reading(net)) << log << parsed.error;
    EXPECT_EQ(parsed.value("socket_channels"), Reading(socket)) << log;
    EXPECT_EQ(parsed.value("gdrdma_channels"), Reading(gdrdma)) << log;
  }
}

TEST(NcclDebug, NeverReportsNoSocketsWithoutEvidence) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {"a:1:2 [0] NCCL INFO Using network IB\n", "no channel"},
      {"a:1:2 [0] NCCL INFO Channel 00 : 0 -> 1 via P2P/IPC\nb:1:2 [0] NCCL INFO Init START\n", "several hosts"},
      {two_hosts() + "ncclRemoteError: A call failed possibly due to a network error\n", "ncclRemoteError"},
  };
  for (const auto& [text, cause] : cases) EXPECT_THAT(parse_as("nccl-debug", text).error, HasSubstr(cause));
}

void expect_run_as_described(const CorpusFile& file) {
  const auto runs = Pattern(R"((\d+) run\(s\) started.*?, (\d+) finished)").search(file.shows);
  if (!runs) return;
  const auto parsed = parse_as("nccl-tests", file.text);
  if ((*runs)[1] != (*runs)[2]) {
    EXPECT_THAT(parsed.error, HasSubstr(contains(file.shows, "failure '") ? "remote process exited" : "no results"));
    return;
  }
  const auto facts =
      Pattern(R"((\d+) ranks on (\d+) host.*busbw (\S+) at .* last row (\d+) B (\S+) \(in-place (\S+)\))")
          .search(file.shows);
  ASSERT_TRUE(facts);
  std::size_t group = 0;
  for (const char* metric : {"ranks", "hosts", "peak_busbw", "size_bytes", "busbw", "busbw_in_place"})
    EXPECT_EQ(parsed.value(metric), Reading(*parse_number((*facts)[++group]))) << metric << parsed.error;
}

void expect_channels_as_described(const CorpusFile& file) {
  const auto parsed = parse_as("nccl-debug", file.text);
  if (!contains(file.shows, "channel lines")) {
    EXPECT_NE(parsed.error, "");
    return;
  }
  // The corpus's description leaves SHARP's channels out.
  const auto sharp = static_cast<double>(Pattern(R"(via COLLNET/SHARP/\d+/GDRDMA)").search_all(file.text).size());
  double net = sharp, socket = 0, gdrdma = sharp;
  for (const auto& route : Pattern(R"(NET/([^,;"]+) x(\d+))").search_all(file.shows)) {
    const double count = *parse_number(route[2]);
    net += count;
    socket += contains(route[1], "Socket") ? count : 0;
    gdrdma += contains(route[1], "GDRDMA") ? count : 0;
  }
  EXPECT_EQ(parsed.value("net_channels"), Reading(net)) << parsed.error;
  EXPECT_EQ(parsed.value("socket_channels"), Reading(socket));
  EXPECT_EQ(parsed.value("gdrdma_channels"), Reading(gdrdma));
}

TEST(NcclCorpus, EveryRealLogGivesItsRecordedValues) {
  if (!have_corpus()) GTEST_SKIP() << "there is no corpus beside the repository";
  for (const char* folder : {"nccl-tests", "nccl-debug"}) {
    ASSERT_FALSE(corpus_files(folder).empty());
    for (const auto& file : corpus_files(folder)) {
      SCOPED_TRACE(file.name);
      expect_run_as_described(file);
      expect_channels_as_described(file);
    }
  }
}

}  // namespace
}  // namespace migrate::steps::test

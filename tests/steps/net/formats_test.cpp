#include <gmock/gmock.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "tests/steps/net/fixture.hpp"

namespace migrate::steps::test {
namespace {

using testing::HasSubstr;

constexpr double kGigabitsInMebibyte = 0.008388608;

TEST(NetFormats, ReadTheirVariants) {
  struct Case {
    const char* format;
    std::string text;
    const char* metric;
    Reading value;
  };
  const std::string interim = fixture("fio.json", R"("bw" : 7)", R"("bw" : 1)");
  for (const auto& [format, text, metric, value] : std::vector<Case>{
           {"fio", fixture("fio.json"), "read_bytes_per_s", 5120.0},
           {"fio", fixture("fio.json"), "read_iops", 1.5},
           {"fio", interim + fixture("fio.json") + "Run status group 0\n", "write_bytes_per_s", 7168.0},
           {"fio", fixture("fio.json", R"("jobs")", R"("client_stats")"), "jobs", 2.0},
           {"fio", fixture("fio.json", "second", "All clients"), "read_bytes_per_s", 2048.0},
           {"iperf3", "warning: something\n" + fixture("iperf3.json"), "bits_per_s", 9.4e9},
           {"iperf3", fixture("iperf3.txt"), "bits_per_s", 9.5e9},
           {"fio", "Jobs: 1 (f=1)\r{" + fixture("fio.json").substr(fixture("fio.json").find('{') + 1), "jobs", 2.0},
           {"iperf3", fixture("iperf3.json"), "retransmits", 12.0},
           {"iperf3", R"({"end": {"sum": {"bits_per_second": 1000, "lost_percent": 25}}})", "bits_per_s", 750.0},
           {"iperf3",
            "{\"event\":\"start\"}\n{\"event\":\"end\",\"data\":{\"sum_received\":{\"bits_per_second\":5}}}\n",
            "bits_per_s", 5.0},
           {"perftest", fixture("ib-write-bw.log"), "bandwidth", 391.5},
           {"perftest", fixture("ib-write-bw.log", "average[Gb", "average[MiB"), "bandwidth",
            391.5 * kGigabitsInMebibyte},
           {"perftest", "libibverbs: Warning: Couldn't load driver\n" + fixture("ib-write-bw.log"), "mtu", 4096.0},
           {"roce-qos", fixture("mlnx-qos.txt"), "pfc", "3"},
           {"roce-qos", fixture("mlnx-qos.txt", "state: dscp", "state: pcp"), "trust", "pcp"},
           {"roce-qos", fixture("dcb.txt"), "ecn", "3"},
           {"roce-qos", fixture("dcb.txt", "1:5", "1:4"), "ecn", "4"},
           {"roce-qos", fixture("dcb.txt", " ecn", ""), "ecn", "none"},
           {"roce-qos", fixture("dcb.txt", "dscp-prio AF31:3 48:6\n", ""), "trust", "pcp"},
           {"roce-qos", fixture("nvue.txt"), "ecn", "3"},
           {"roce-qos", fixture("nvue.txt"), "pfc", "3"},
           {"roce-qos", fixture("nvue.txt", "3              3", "               3"), "pfc", "none"},
           {"roce-qos", fixture("nvue.txt", "yes", "no"), "pfc", "none"},
       }) {
    const auto parsed = parse_as(format, text);
    EXPECT_EQ(parsed.value(metric), value) << text << parsed.error;
  }
}

TEST(NetFormats, RefuseFailedRunsWithTheirCause) {
  struct Case {
    const char* format;
    std::string text;
    const char* cause;
  };
  for (const auto& [format, text, cause] : std::vector<Case>{
           {"fio", fixture("fio.json", R"("error" : 0)", R"("error" : 28)"), "error 28"},
           {"fio", "\nfio: terminating on signal 15\n" + fixture("fio.json"), "signal 15"},
           {"fio", fixture("fio.json") + "{\n", "cut off"},
           {"fio", R"({"jobs": []})", "no jobs"},
           {"fio", R"({"jobs": [{"read": {"bw": 0}, "write": {"bw": 0}}]})", "nothing"},
           {"fio", R"({"jobs": [{"read": {"bw": 1e308}, "write": {"bw": 0}}]})", "bandwidth"},
           {"fio", "read: IOPS=10, BW=40KiB/s\n", "--output-format=json"},
           {"iperf3", fixture("iperf3.json", "[],", R"([], "error": "interrupt - the client has terminated",)"),
            "interrupt"},
           {"iperf3", R"({"start": {}, "end": {}})", "did not finish"},
           {"iperf3", fixture("iperf3.json", "9400000000", "0"), "no data"},
           {"perftest", fixture("ib-write-bw.log") + " Completion with error at client\n", "Completion with error"},
           {"perftest", fixture("ib-write-bw.log", "391.50", "0.00"), "no data"},
           {"perftest", fixture("ib-write-bw.log") + "  RDMA_Write BW Test\n-----------\n", "no results"},
           {"roce-qos", "Attribute read: Operation not supported\n", "no PFC settings"},
       })
    EXPECT_THAT(parse_as(format, text).error, HasSubstr(cause)) << text;
}

TEST(NetFormats, RefuseOutputCutAnywhereBeforeItsLastLine) {
  const std::vector<std::pair<const char*, const char*>> files{
      {"fio", "fio.json"},      {"iperf3", "iperf3.json"},    {"perftest", "ib-write-bw.log"},
      {"iperf3", "iperf3.txt"}, {"roce-qos", "mlnx-qos.txt"}, {"roce-qos", "dcb.txt"},
      {"roce-qos", "nvue.txt"}};
  for (const auto& [format, name] : files) {
    const std::string text = fixture(name);
    for (std::size_t end = 0; end <= text.rfind('\n', text.size() - 2) + 1; ++end)
      EXPECT_NE(parse_as(format, text.substr(0, end)).error, "") << text.substr(0, end);
  }
}

// Each metric must be the sum of what `pattern` captures in the file's description, times `factor`.
void expect_sum(const CorpusFile& file, const char* format, const char* metric, const char* pattern, double factor) {
  const auto parts = Pattern(pattern).search_all(file.shows);
  ASSERT_FALSE(parts.empty()) << file.name;
  double sum = 0;
  for (const auto& part : parts) sum += *parse_number(part[1]) * factor;
  const auto parsed = parse_as(format, file.text);
  ASSERT_EQ(parsed.error, "") << file.name;
  EXPECT_DOUBLE_EQ(std::get<double>(parsed.value(metric)), sum) << file.name;
}

TEST(NetCorpus, EveryRealOutputGivesItsRecordedValues) {
  if (!have_corpus()) GTEST_SKIP() << "there is no corpus beside the repository";
  for (const char* folder : {"fio", "iperf3", "perftest"}) ASSERT_FALSE(corpus_files(folder).empty());
  for (const auto& file : corpus_files("fio")) {
    if (contains(file.shows, "must fail")) {
      EXPECT_THAT(parse_as("fio", file.text).error, HasSubstr("err=42"));
      continue;
    }
    expect_sum(file, "fio", "read_bytes_per_s", R"(read (\d+) KiB/s)", 1024);
    expect_sum(file, "fio", "write_bytes_per_s", R"(write (\d+) KiB/s)", 1024);
    expect_sum(file, "fio", "read_iops", R"(read \d+ KiB/s (\S+) IOPS)", 1);
  }
  for (const auto& file : corpus_files("iperf3")) {
    expect_sum(file, "iperf3", "bits_per_s", R"(received (\S+) bit/s)", 1);
    expect_sum(file, "iperf3", "streams", R"((\d+) stream)", 1);
  }
  for (const auto& file : corpus_files("perftest"))
    expect_sum(file, "perftest", "bandwidth", R"(8388608 B .*avg ([\d.]+))", kGigabitsInMebibyte);
}

}  // namespace
}  // namespace migrate::steps::test

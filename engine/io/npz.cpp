#include <zip.h>

#include "engine/io/archive.hpp"
#include "engine/io/npy.hpp"

namespace ulp {
namespace {

class ZipMember : public ByteSource {
 public:
  ZipMember(zip_t* archive, const std::string& name) : file_(zip_fopen(archive, name.c_str(), 0), zip_fclose) {
    zip_stat_t status;
    if (!file_ || zip_stat(archive, name.c_str(), 0, &status) != 0) throw Error("{}", zip_strerror(archive));
    left_ = static_cast<int64_t>(status.size);
  }

  /// The checksum is tested only by a read that meets the end.
  void verify() {
    char next = 0;
    readSome(&next, 1);
  }

 private:
  int64_t readSome(void* into, int64_t count) override {
    const int64_t done = zip_fread(file_.get(), into, count);
    if (done < 0) throw Error("the archive is damaged: {}", zip_file_strerror(file_.get()));
    return done;
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
};

class Npz : public Archive {
 public:
  explicit Npz(const std::filesystem::path& path) : zip_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    if (!zip_) throw Error("the archive is truncated or damaged");
    for (int64_t index = 0; index < zip_get_num_entries(zip_.get(), 0); ++index) {
      const char* found = zip_get_name(zip_.get(), index, 0);
      const std::string name = found != nullptr ? found : "";
      if (name.ends_with(".pkl")) throw pickleRefusal();
      if (name.starts_with("xl/") || name == "content.xml") throw Error("this is a workbook; save the sheet as CSV");
      if (name.ends_with(".npy")) names_.push_back(name.substr(0, name.size() - 4));
    }
  }

  [[nodiscard]] std::vector<std::string> names() const override { return names_; }

  std::string describe(const std::string& name) override {
    ZipMember member(zip_.get(), name + ".npy");
    return describeNpy(member);
  }

  LoadedTensor read(const std::string& name) override {
    ZipMember member(zip_.get(), name + ".npy");
    LoadedTensor loaded = readNpy(member);
    member.verify();
    return loaded;
  }

 private:
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
  std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<Archive> openNpz(const std::filesystem::path& path) { return std::make_unique<Npz>(path); }

}  // namespace ulp

// The little of SQLite that is needed. Failures throw OutputError. One thread at a time may call
// it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace fovea::exports {

class Sqlite {
 public:
  using Value =
      std::variant<std::nullptr_t, int64_t, double, std::string_view, std::span<const std::byte>>;
  using Values = std::vector<Value>;
  struct Field {
    std::string_view column;
    Value value;
  };

  // One row of a query's result. What it gives lasts only as long as it does.
  class Record {
   public:
    explicit Record(sqlite3_stmt* statement) : statement_(statement) {}

    bool IsNull(int column) const;
    int64_t Integer(int column) const;
    double Real(int column) const;
    std::string_view Text(int column) const;
    std::span<const std::byte> Blob(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // Creates the file if there is none.
  explicit Sqlite(std::filesystem::path file);

  // Statements without values or results.
  void Execute(const char* sql);

  // One statement with values, and `visit` for each row of its result.
  void Run(std::string_view sql, const Values& values,
           const std::function<void(const Record&)>& visit = nullptr) const;

  // The first row of a query for integers, or nothing.
  std::vector<int64_t> Row(std::string_view sql, const Values& values = {}) const;
  std::optional<int64_t> Integer(std::string_view sql, const Values& values = {}) const;
  // The text or blob that opens the first row; empty if there is none.
  std::string Bytes(std::string_view sql, const Values& values = {}) const;

  // Takes the write lock and learns the schema. `change` then happens whole or not at all.
  void Transact(const std::function<void()>& change);

  // These know the schema as it was when the last transaction began. Columns are in lower case.
  bool IsEmpty() const { return columns_.empty(); }
  bool Has(std::string_view table) const { return columns_.contains(table); }
  bool Has(std::string_view table, std::string_view column) const;

  // Leaves out the fields that the table has no column for. Returns the row's id.
  int64_t Insert(std::string_view table, std::initializer_list<Field> fields);

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Statement Prepare(std::string_view sql, const Values& values) const;
  bool Step(const Statement& statement) const;
  void LearnSchema();
  void Check(int status) const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::optional<int64_t> schema_version_;
  std::map<std::string, std::set<std::string, std::less<>>, std::less<>> columns_;
};

}  // namespace fovea::exports

#pragma once

// Finding the text in a table.
#include <string>
#include <vector>

#include "measure/data_file.h"
#include "measure/delimited_text.h"

namespace burnish {

/// The text column, or pair of them, by their `names` where those tell, and else by what they hold. With no names
/// the table has no header. Fails when there is no such column, or more than one could be meant.
DataFile texts_of_table(const std::vector<std::string>& names, const std::vector<Record>& records);

/// The same for records that may start with a header, and with a title above that.
DataFile texts_of_records(std::vector<Record> records);

}  // namespace burnish

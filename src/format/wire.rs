//! The field ids and enum values of `parquet.thrift`, shared by the reader and the writer.
//!
//! Each module is one struct, union or enum, and lists only the members that we read or write. The values of `Encoding`
//! and `CompressionCodec` are constants of the types `Encoding` and `Codec`.

/// The struct `FileMetaData`.
pub(super) mod file_meta {
    pub const VERSION: i16 = 1;
    pub const SCHEMA: i16 = 2;
    pub const NUM_ROWS: i16 = 3;
    pub const ROW_GROUPS: i16 = 4;
    pub const KEY_VALUE_METADATA: i16 = 5;
    pub const CREATED_BY: i16 = 6;
    pub const COLUMN_ORDERS: i16 = 7;
}

/// The struct `KeyValue`.
pub(super) mod key_value {
    pub const KEY: i16 = 1;
    pub const VALUE: i16 = 2;
}

/// The union `ColumnOrder`.
pub(super) mod column_order {
    pub const TYPE_ORDER: i16 = 1;
    pub const IEEE_754_TOTAL_ORDER: i16 = 2;
}

/// The struct `RowGroup`.
pub(super) mod row_group {
    pub const COLUMNS: i16 = 1;
    pub const TOTAL_BYTE_SIZE: i16 = 2;
    pub const NUM_ROWS: i16 = 3;
    pub const FILE_OFFSET: i16 = 5;
    pub const TOTAL_COMPRESSED_SIZE: i16 = 6;
}

/// The struct `ColumnChunk`.
pub(super) mod column_chunk {
    pub const FILE_PATH: i16 = 1;
    pub const FILE_OFFSET: i16 = 2;
    pub const META_DATA: i16 = 3;
    pub const OFFSET_INDEX_OFFSET: i16 = 4;
    pub const OFFSET_INDEX_LENGTH: i16 = 5;
    pub const COLUMN_INDEX_OFFSET: i16 = 6;
    pub const COLUMN_INDEX_LENGTH: i16 = 7;
    pub const CRYPTO_METADATA: i16 = 8;
    pub const ENCRYPTED_COLUMN_METADATA: i16 = 9;
}

/// The struct `ColumnMetaData`.
pub(super) mod column_meta {
    pub const TYPE: i16 = 1;
    pub const ENCODINGS: i16 = 2;
    pub const PATH_IN_SCHEMA: i16 = 3;
    pub const CODEC: i16 = 4;
    pub const NUM_VALUES: i16 = 5;
    pub const TOTAL_UNCOMPRESSED_SIZE: i16 = 6;
    pub const TOTAL_COMPRESSED_SIZE: i16 = 7;
    pub const DATA_PAGE_OFFSET: i16 = 9;
    pub const DICTIONARY_PAGE_OFFSET: i16 = 11;
    pub const STATISTICS: i16 = 12;
}

/// The struct `Statistics`.
pub(super) mod statistics {
    pub const MAX: i16 = 1;
    pub const MIN: i16 = 2;
    pub const NULL_COUNT: i16 = 3;
    pub const MAX_VALUE: i16 = 5;
    pub const MIN_VALUE: i16 = 6;
    pub const IS_MAX_VALUE_EXACT: i16 = 7;
    pub const IS_MIN_VALUE_EXACT: i16 = 8;
    pub const NAN_COUNT: i16 = 9;
}

/// The struct `SchemaElement`.
pub(super) mod schema_element {
    pub const TYPE: i16 = 1;
    pub const TYPE_LENGTH: i16 = 2;
    pub const REPETITION_TYPE: i16 = 3;
    pub const NAME: i16 = 4;
    pub const NUM_CHILDREN: i16 = 5;
    pub const CONVERTED_TYPE: i16 = 6;
    pub const SCALE: i16 = 7;
    pub const PRECISION: i16 = 8;
    pub const FIELD_ID: i16 = 9;
    pub const LOGICAL_TYPE: i16 = 10;
}

/// The enum `Type`.
pub(super) mod physical_type {
    pub const BOOLEAN: i64 = 0;
    pub const INT32: i64 = 1;
    pub const INT64: i64 = 2;
    pub const INT96: i64 = 3;
    pub const FLOAT: i64 = 4;
    pub const DOUBLE: i64 = 5;
    pub const BYTE_ARRAY: i64 = 6;
    pub const FIXED_LEN_BYTE_ARRAY: i64 = 7;
}

/// The enum `FieldRepetitionType`.
pub(super) mod repetition_type {
    pub const REQUIRED: i64 = 0;
    pub const OPTIONAL: i64 = 1;
    pub const REPEATED: i64 = 2;
}

/// The enum `ConvertedType`.
pub(super) mod converted_type {
    pub const UTF8: i64 = 0;
    pub const MAP: i64 = 1;
    pub const MAP_KEY_VALUE: i64 = 2;
    pub const LIST: i64 = 3;
    pub const ENUM: i64 = 4;
    pub const DECIMAL: i64 = 5;
    pub const DATE: i64 = 6;
    pub const TIME_MILLIS: i64 = 7;
    pub const TIME_MICROS: i64 = 8;
    pub const TIMESTAMP_MILLIS: i64 = 9;
    pub const TIMESTAMP_MICROS: i64 = 10;
    pub const UINT_8: i64 = 11;
    pub const UINT_16: i64 = 12;
    pub const UINT_32: i64 = 13;
    pub const UINT_64: i64 = 14;
    pub const INT_8: i64 = 15;
    pub const INT_16: i64 = 16;
    pub const INT_32: i64 = 17;
    pub const INT_64: i64 = 18;
    pub const JSON: i64 = 19;
}

/// The union `LogicalType`.
pub(super) mod logical_type {
    pub const STRING: i16 = 1;
    pub const MAP: i16 = 2;
    pub const LIST: i16 = 3;
    pub const ENUM: i16 = 4;
    pub const DECIMAL: i16 = 5;
    pub const DATE: i16 = 6;
    pub const TIME: i16 = 7;
    pub const TIMESTAMP: i16 = 8;
    pub const INTEGER: i16 = 10;
    pub const UNKNOWN: i16 = 11;
    pub const JSON: i16 = 12;
    pub const UUID: i16 = 14;
    pub const FLOAT16: i16 = 15;
    pub const VARIANT: i16 = 16;
}

/// The struct `DecimalType`.
pub(super) mod decimal_type {
    pub const SCALE: i16 = 1;
    pub const PRECISION: i16 = 2;
}

/// The struct `TimeType`, and `TimestampType`, which has the same fields.
pub(super) mod time_type {
    pub const IS_ADJUSTED_TO_UTC: i16 = 1;
    pub const UNIT: i16 = 2;
}

/// The union `TimeUnit`.
pub(super) mod time_unit {
    pub const MILLIS: i16 = 1;
    pub const MICROS: i16 = 2;
    pub const NANOS: i16 = 3;
}

/// The struct `IntType`.
pub(super) mod int_type {
    pub const BIT_WIDTH: i16 = 1;
    pub const IS_SIGNED: i16 = 2;
}

/// The struct `VariantType`.
pub(super) mod variant_type {
    pub const SPECIFICATION_VERSION: i16 = 1;
}

/// The struct `PageHeader`.
pub(super) mod page_header {
    pub const TYPE: i16 = 1;
    pub const UNCOMPRESSED_PAGE_SIZE: i16 = 2;
    pub const COMPRESSED_PAGE_SIZE: i16 = 3;
    pub const CRC: i16 = 4;
    pub const DATA_PAGE_HEADER: i16 = 5;
    pub const DICTIONARY_PAGE_HEADER: i16 = 7;
    pub const DATA_PAGE_HEADER_V2: i16 = 8;
}

/// The enum `PageType`.
pub(super) mod page_type {
    pub const DATA_PAGE: i64 = 0;
    pub const DICTIONARY_PAGE: i64 = 2;
    pub const DATA_PAGE_V2: i64 = 3;
}

/// The struct `DataPageHeader`.
pub(super) mod data_page_header {
    pub const NUM_VALUES: i16 = 1;
    pub const ENCODING: i16 = 2;
    pub const DEFINITION_LEVEL_ENCODING: i16 = 3;
    pub const REPETITION_LEVEL_ENCODING: i16 = 4;
}

/// The struct `DictionaryPageHeader`.
pub(super) mod dictionary_page_header {
    pub const NUM_VALUES: i16 = 1;
    pub const ENCODING: i16 = 2;
}

/// The struct `DataPageHeaderV2`.
pub(super) mod data_page_header_v2 {
    pub const NUM_VALUES: i16 = 1;
    pub const ENCODING: i16 = 4;
    pub const DEFINITION_LEVELS_BYTE_LENGTH: i16 = 5;
    pub const REPETITION_LEVELS_BYTE_LENGTH: i16 = 6;
    pub const IS_COMPRESSED: i16 = 7;
}

/// The struct `OffsetIndex`.
pub(super) mod offset_index {
    pub const PAGE_LOCATIONS: i16 = 1;
}

/// The struct `PageLocation`.
pub(super) mod page_location {
    pub const OFFSET: i16 = 1;
    pub const COMPRESSED_PAGE_SIZE: i16 = 2;
    pub const FIRST_ROW_INDEX: i16 = 3;
}

/// The struct `ColumnIndex`.
pub(super) mod column_index {
    pub const NULL_PAGES: i16 = 1;
    pub const MIN_VALUES: i16 = 2;
    pub const MAX_VALUES: i16 = 3;
    pub const BOUNDARY_ORDER: i16 = 4;
    pub const NULL_COUNTS: i16 = 5;
    pub const NAN_COUNTS: i16 = 8;
}

/// The enum `BoundaryOrder`.
pub(super) mod boundary_order {
    pub const UNORDERED: i64 = 0;
}

# A layout for C++, for 65,536 IDs. `bpestage layout cpp > my.yaml` gives a copy to edit.
# Tokens take their band's IDs in order, and twins follow them. So before you train a model, lock
# the layout: adding a token here moves its band's twins.
bands:
  - name: special
    ids: [0, 63]
    special: true
    tokens: |
      <|endoftext|> <|pad|> <|fim_prefix|> <|fim_middle|> <|fim_suffix|> <|fim_pad|>
      <|repo_name|> <|file_sep|> <|commit_before|> <|commit_message|> <|commit_after|>
      <|im_start|> <|im_end|>

  - name: keywords
    ids: [64, 319]
    space_twins: true
    tokens: |
      alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
      char32_t class compl concept const consteval constexpr constinit const_cast continue
      contract_assert co_await co_return co_yield decltype default delete do double dynamic_cast
      else enum explicit export extern false float for friend goto if inline int long mutable
      namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
      reinterpret_cast requires return short signed sizeof static static_assert static_cast struct
      switch template this thread_local throw true try typedef typeid typename union unsigned using
      virtual void volatile wchar_t while xor xor_eq
      final override import module pre post

  - name: operators
    ids: [320, 639]
    space_twins: true
    tokens: |
      + - * / % ^ & | ~ ! = < > ? : . ++ -- += -= *= /= %= ^= &= |= << >> <<= >>= == != <= >= <=>
      && || -> ->* .* :: ... ^^ [: :] ** *& &&... >>> <<< () [] {} <> >( >:: >() >& >* ). )-> ].
      ]-> [&] [=] [&]( []( [=]( (* (& (! (- *) &) &&) ...) ...>

  - name: preprocessor
    ids: [640, 799]
    space_twins: true
    tokens: |
      #include #define #undef #if #ifdef #ifndef #else #elif #elifdef #elifndef #endif #error
      #warning #pragma #line #embed # ## defined once __has_include __has_cpp_attribute __has_embed
      __cplusplus __FILE__ __LINE__ __DATE__ __TIME__ __func__ __VA_ARGS__ __VA_OPT__ __COUNTER__
      _Pragma __attribute__ __declspec __restrict__ NDEBUG NULL
      [[nodiscard]] [[maybe_unused]] [[deprecated]] [[fallthrough]] [[likely]] [[unlikely]]
      [[noreturn]] [[no_unique_address]] [[carries_dependency]] [[indeterminate]] [[assume [[ ]]

  - name: numbers
    ids: [800, 1199]
    space_twins: true
    tokens: |
      0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33
      34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64
      80 90 96 99 100 127 128 180 192 200 255 256 360 500 511 512 1000 1023 1024 2048 4096 8192
      10000 16384 32767 32768 65535 65536 100000 1000000 2147483647 4294967295
      0u 1u 2u 0U 1U 0L 1L 0UL 1UL 0LL 1LL 0ULL 1ULL 0ull 1ull 0uz 1uz
      0x0 0x1 0x2 0x4 0x8 0x00 0x01 0x02 0x03 0x04 0x07 0x08 0x0F 0x0f 0x10 0x1F 0x1f 0x20 0x3F 0x3f
      0x40 0x7F 0x7f 0x80 0xC0 0xE0 0xF0 0xFF 0xff 0x100 0x1000 0x8000 0xFFFF 0xffff 0x7FFFFFFF
      0x80000000 0xFFFFFFFF 0xffffffff 0xDEADBEEF 0b0 0b1 0b10 0b11 0b1010 0b1111
      0.0 0.1 0.01 0.25 0.5 1.0 1.5 2.0 3.0 4.0 10.0 100.0 3.14 3.14159 0.0f 0.5f 1.0f 2.0f
      1e3 1e6 1e9 1e10 1e-3 1e-5 1e-6 1e-9 1e-12

  - name: punctuation
    ids: [1200, 1499]
    tokens: [
      "(", ")", "[", "]", "{", "}", ";", ",", "\"", "'", "\\", "@", "$", "`", "_",
      " (", " )", " [", " ]", " {", " }", " ;", " ,", " \"", " '", " \\",
      "),", "))", ");", "();", "(),", "())", "],", "};", "},", ">,", "\",", "\")", "(\"", "\");",
      "//", " //", "///", " ///", "/*", " /*", "/**", " /**", "*/", " */", "//!", " //!",
      ";\n", ";\n\n", ",\n", ")\n", ");\n", "();\n", "{\n", " {\n", "}\n", " }\n", "}\n\n", "};\n",
      "};\n\n", ">\n", " */\n", " \\\n",
      # Diff markers.
      "+++", "---", "@@", " @@", "<<<<<<<", "=======", ">>>>>>>",
      # Line ends and indents. A last space goes to the next word, so odd widths are the common ones.
      "\n", "\n\n", "\n\n\n", "\r", "\r\n", "\t", "\t\t", "\t\t\t", "\t\t\t\t",
      "\n\t", "\n\t\t", "\n\t\t\t", "\n\t\t\t\t",
      "\n ", "\n  ", "\n   ", "\n    ", "\n     ", "\n       ", "\n         ", "\n           ",
      "\n               ", "\n\n ", "\n\n   ", "\n\n       ",
      ";\n ", ";\n   ", ";\n     ", ";\n       ", ";\n           ", ";\n\t", ";\n\t\t",
      " {\n ", " {\n   ", " {\n     ", " {\n       ", " {\n           ", " {\n\t", " {\n\t\t",
      # Runs of spaces.
      " ", "  ", "   ", "    ", "     ", "      ", "       ", "        ", "         ", "          ",
      "           ", "            ", "             ", "              ", "               ",
      "                ", "                 ", "                  ", "                   ",
      "                    ", "                     ", "                      ",
      "                       ", "                        ", "                         ",
      "                          ", "                           ", "                            ",
      "                             ", "                              ",
      "                               ", "                                ",
    ]

  - name: standard_library
    ids: [1500, 4499]
    space_twins: true
    tokens: |
      std:: chrono:: ranges:: views:: filesystem:: this_thread:: execution:: pmr:: numbers::
      literals:: placeholders:: ios:: ios_base::

      array vector deque list forward_list map multimap set multiset unordered_map
      unordered_multimap unordered_set unordered_multiset flat_map flat_multimap flat_set
      flat_multiset inplace_vector hive stack queue priority_queue span mdspan submdspan extents
      dextents layout_left layout_right layout_stride default_accessor dynamic_extent bitset
      valarray initializer_list

      begin end cbegin cend rbegin rend crbegin crend size ssize max_size empty data front back at
      capacity reserve resize shrink_to_fit clear insert insert_or_assign insert_range emplace
      emplace_back emplace_front emplace_hint try_emplace erase erase_if push pop top push_back
      push_front pop_back pop_front append_range assign swap extract merge splice contains count
      find equal_range lower_bound upper_bound bucket_count load_factor rehash hash_function key_eq
      key_comp get_allocator first second subspan

      value_type size_type difference_type reference const_reference pointer const_pointer iterator
      const_iterator reverse_iterator const_reverse_iterator key_type mapped_type allocator_type
      element_type result_type char_type traits_type int_type key_compare hasher key_equal
      iterator_category iterator_concept node_type type value

      string wstring u8string u16string u32string string_view wstring_view basic_string
      basic_string_view char_traits npos c_str length substr append replace compare starts_with
      ends_with rfind find_first_of find_last_of find_first_not_of find_last_not_of remove_prefix
      remove_suffix to_string to_wstring stoi stol stoll stoul stoull stof stod to_chars from_chars
      chars_format format format_to vformat formatter format_string format_error make_format_args
      print println regex smatch regex_match regex_search regex_replace locale use_facet ctype

      pair make_pair tuple make_tuple tie forward_as_tuple tuple_cat tuple_size tuple_size_v
      tuple_element tuple_element_t get get_if apply ignore optional make_optional nullopt nullopt_t
      has_value value_or and_then or_else transform_error variant variant_size variant_alternative
      monostate visit holds_alternative any any_cast expected unexpected in_place in_place_t
      in_place_type in_place_index piecewise_construct move forward forward_like exchange declval
      as_const to_underlying unreachable integer_sequence index_sequence make_index_sequence
      index_sequence_for make_integer_sequence source_location stacktrace type_info type_index
      strong_ordering weak_ordering partial_ordering compare_three_way cmp_less cmp_equal

      function move_only_function copyable_function function_ref invoke bind bind_front bind_back
      mem_fn not_fn ref cref reference_wrapper hash less greater less_equal greater_equal equal_to
      not_equal_to plus minus multiplies divides modulus negate logical_and logical_or logical_not
      bit_and bit_or bit_xor identity

      unique_ptr shared_ptr weak_ptr make_unique make_shared allocate_shared
      make_unique_for_overwrite enable_shared_from_this shared_from_this static_pointer_cast
      dynamic_pointer_cast const_pointer_cast default_delete use_count reset release expired out_ptr
      allocator allocator_traits allocate deallocate construct destroy construct_at destroy_at
      addressof to_address pointer_traits align assume_aligned launder uninitialized_copy
      uninitialized_move uninitialized_fill uninitialized_fill_n memory_resource
      polymorphic_allocator monotonic_buffer_resource nothrow align_val_t indirect polymorphic

      all_of any_of none_of for_each for_each_n count_if mismatch find_if find_if_not find_end
      find_last adjacent_find search search_n copy copy_if copy_n copy_backward move_backward fill
      fill_n transform generate generate_n remove remove_if remove_copy remove_copy_if replace_if
      replace_copy swap_ranges iter_swap reverse reverse_copy rotate shift_left shift_right shuffle
      sample unique unique_copy partition stable_partition partition_point is_partitioned sort
      stable_sort partial_sort is_sorted nth_element binary_search inplace_merge includes
      set_union set_intersection set_difference set_symmetric_difference make_heap push_heap
      pop_heap sort_heap is_heap min max minmax min_element max_element minmax_element clamp equal
      lexicographical_compare next_permutation prev_permutation is_permutation iota accumulate
      reduce transform_reduce inner_product partial_sum adjacent_difference inclusive_scan
      exclusive_scan fold_left fold_right gcd lcm midpoint lerp

      iterator_traits advance distance next prev back_inserter front_inserter inserter
      back_insert_iterator move_iterator make_move_iterator make_reverse_iterator istream_iterator
      ostream_iterator istreambuf_iterator ostreambuf_iterator input_iterator_tag
      output_iterator_tag forward_iterator_tag bidirectional_iterator_tag
      random_access_iterator_tag contiguous_iterator_tag default_sentinel iter_value_t
      iter_reference_t iter_difference_t iterator_t sentinel_t range_value_t range_reference_t
      range view subrange view_interface filter take drop take_while drop_while join join_with split
      zip enumerate adjacent chunk slide cartesian_product keys values elements repeat concat
      generator

      same_as derived_from convertible_to common_with integral signed_integral unsigned_integral
      floating_point assignable_from swappable destructible constructible_from default_initializable
      move_constructible copy_constructible equality_comparable totally_ordered
      three_way_comparable movable copyable semiregular regular invocable predicate input_iterator
      output_iterator forward_iterator bidirectional_iterator random_access_iterator
      contiguous_iterator sentinel_for input_range forward_range random_access_range
      contiguous_range sized_range

      integral_constant bool_constant true_type false_type enable_if enable_if_t conditional
      conditional_t void_t decay decay_t common_type common_type_t underlying_type underlying_type_t
      invoke_result invoke_result_t type_identity type_identity_t conjunction conjunction_v
      disjunction disjunction_v negation remove_cv remove_cv_t remove_const remove_const_t
      remove_reference remove_reference_t remove_cvref remove_cvref_t remove_pointer
      remove_pointer_t remove_extent add_const add_pointer add_lvalue_reference add_rvalue_reference
      make_signed make_signed_t make_unsigned make_unsigned_t aligned_storage alignment_of is_same
      is_same_v is_base_of is_base_of_v is_convertible is_convertible_v is_void is_void_v
      is_integral is_integral_v is_floating_point is_floating_point_v is_arithmetic is_arithmetic_v
      is_signed is_signed_v is_unsigned is_unsigned_v is_enum is_enum_v is_class is_class_v is_array
      is_array_v is_pointer is_pointer_v is_reference is_reference_v is_lvalue_reference
      is_rvalue_reference is_function is_const is_const_v is_empty is_scalar is_trivial
      is_trivially_copyable is_trivially_copyable_v is_trivially_destructible is_standard_layout
      is_constructible is_constructible_v is_default_constructible is_copy_constructible
      is_move_constructible is_nothrow_constructible is_nothrow_move_constructible is_assignable
      is_copy_assignable is_move_assignable is_nothrow_move_assignable is_invocable is_invocable_v
      is_constant_evaluated

      size_t ptrdiff_t nullptr_t max_align_t byte int8_t int16_t int32_t int64_t uint8_t uint16_t
      uint32_t uint64_t intptr_t uintptr_t intmax_t uintmax_t uint_fast32_t uint_least32_t
      float16_t float32_t float64_t bfloat16_t numeric_limits lowest epsilon infinity quiet_NaN
      digits digits10 INT_MAX INT_MIN UINT_MAX SIZE_MAX CHAR_BIT FLT_MAX DBL_MAX bit_cast byteswap
      popcount countl_zero countr_zero bit_width bit_ceil bit_floor has_single_bit rotl rotr endian

      abs fabs sqrt cbrt pow exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2
      sinh cosh tanh floor ceil round trunc fmod fma fmin fmax hypot frexp ldexp copysign signbit
      isnan isinf isfinite erf tgamma lgamma complex real imag conj norm ratio random_device mt19937
      mt19937_64 default_random_engine seed_seq uniform_int_distribution uniform_real_distribution
      normal_distribution bernoulli_distribution discrete_distribution

      cin cout cerr clog endl flush istream ostream iostream ifstream ofstream fstream stringstream
      istringstream ostringstream basic_istream basic_ostream streambuf basic_streambuf streamsize
      osyncstream spanstream getline rdbuf str read write open close is_open eof good fail peek put
      seekg tellg setw setfill setprecision precision fixed scientific hex dec boolalpha quoted
      path exists is_directory is_regular_file directory_iterator recursive_directory_iterator
      create_directories remove_all file_size current_path filename extension parent_path

      thread jthread stop_token stop_source joinable detach hardware_concurrency sleep_for
      sleep_until yield get_id mutex recursive_mutex shared_mutex timed_mutex lock unlock try_lock
      lock_guard unique_lock shared_lock scoped_lock defer_lock adopt_lock once_flag call_once
      condition_variable condition_variable_any notify_one notify_all wait wait_for wait_until
      counting_semaphore binary_semaphore latch barrier atomic atomic_flag atomic_ref
      atomic_thread_fence load store fetch_add fetch_sub fetch_or fetch_and compare_exchange_weak
      compare_exchange_strong memory_order memory_order_relaxed memory_order_acquire
      memory_order_release memory_order_acq_rel memory_order_seq_cst future shared_future promise
      packaged_task async get_future set_value set_exception coroutine_handle suspend_always
      suspend_never promise_type await_ready await_suspend await_resume initial_suspend
      final_suspend get_return_object return_void return_value yield_value unhandled_exception

      duration duration_cast time_point time_since_epoch system_clock steady_clock
      high_resolution_clock now nanoseconds microseconds milliseconds seconds minutes hours days
      year_month_day time_t

      exception exception_ptr current_exception rethrow_exception make_exception_ptr what
      runtime_error logic_error invalid_argument out_of_range length_error domain_error range_error
      overflow_error underflow_error bad_alloc bad_cast bad_optional_access bad_variant_access
      system_error error_code error_category error_condition errc make_error_code system_category
      generic_category terminate

      assert errno abort exit atexit getenv malloc calloc realloc free memcpy memmove memset memcmp
      memchr strlen strcmp strncmp strcpy strncpy strchr strstr strerror strtol strtod atoi printf
      fprintf sprintf snprintf sscanf puts fopen fclose fread fwrite fflush fseek FILE EOF stdin
      stdout stderr isalpha isdigit isalnum isspace tolower toupper offsetof va_list va_start va_end
      main argc argv EXIT_SUCCESS EXIT_FAILURE

      algorithm cassert cctype cerrno climits cmath cstddef cstdint cstdio cstdlib cstring ctime
      concepts coroutine functional iomanip limits memory numeric random sstream stdexcept
      type_traits utility

  # The domain bands are proposals. The audit keeps the distinctive tokens that the corpus has.
  - name: cuda
    ids: [4500, 4799]
    space_twins: true
    prune: true
    tokens: |
      __global__ __device__ __host__ __shared__ __constant__ __managed__ __forceinline__
      __launch_bounds__ __syncthreads __syncwarp __threadfence __shfl_sync __shfl_down_sync
      __shfl_up_sync __shfl_xor_sync __ballot_sync __activemask __ldg __popc __half __half2
      __nv_bfloat16 __CUDA_ARCH__ __CUDACC__ threadIdx blockIdx blockDim gridDim warpSize dim3
      float2 float4 int2 int4 uint4 atomicAdd atomicCAS atomicExch atomicMax atomicMin
      cudaError_t cudaSuccess cudaStream_t cudaEvent_t cudaGraph_t cudaDeviceProp cudaMalloc
      cudaMallocManaged cudaMallocHost cudaMallocAsync cudaFree cudaFreeHost cudaMemcpy
      cudaMemcpyAsync cudaMemset cudaMemsetAsync cudaMemcpyHostToDevice cudaMemcpyDeviceToHost
      cudaMemcpyDeviceToDevice cudaGetDevice cudaSetDevice cudaGetDeviceCount
      cudaGetDeviceProperties cudaDeviceGetAttribute cudaDeviceSynchronize cudaGetLastError
      cudaPeekAtLastError cudaGetErrorString cudaStreamCreate cudaStreamDestroy
      cudaStreamSynchronize cudaStreamWaitEvent cudaEventCreate cudaEventRecord
      cudaEventSynchronize cudaEventElapsedTime cudaLaunchKernel CUresult CUstream CUdeviceptr
      cublasHandle_t cublasStatus_t cublasCreate cublasDestroy cublasSetStream cublasSgemm
      cublasDgemm cublasGemmEx cublasLtMatmul CUBLAS_OP_N CUBLAS_OP_T cudnnHandle_t
      cudnnTensorDescriptor_t cudnnConvolutionForward cufftHandle curandState cusparseHandle_t
      ncclComm_t ncclAllReduce ncclAllGather ncclBroadcast thrust:: cub:: cutlass:: wmma::
      device_vector host_vector device_ptr raw_pointer_cast cooperative_groups BlockReduce BlockScan
      WarpReduce DeviceReduce kernel stream warp stride tile grid

  - name: rocm
    ids: [4800, 4899]
    space_twins: true
    prune: true
    tokens: |
      hipError_t hipSuccess hipStream_t hipEvent_t hipDeviceProp_t hipMalloc hipHostMalloc hipFree
      hipMemcpy hipMemcpyAsync hipMemset hipMemcpyHostToDevice hipMemcpyDeviceToHost hipGetDevice
      hipSetDevice hipGetDeviceCount hipGetDeviceProperties hipDeviceSynchronize hipGetLastError
      hipGetErrorString hipStreamCreate hipStreamSynchronize hipEventRecord hipLaunchKernelGGL
      hipThreadIdx_x hipBlockIdx_x hipBlockDim_x __HIPCC__ __HIP_DEVICE_COMPILE__
      __HIP_PLATFORM_AMD__ rocblas_handle rocblas_status rocblas_int rocblas_sgemm hipblasHandle_t
      miopenHandle_t rocprim:: hipcub:: wavefront

  - name: xla
    ids: [4900, 5019]
    space_twins: true
    prune: true
    tokens: |
      xla:: mlir:: absl:: tsl:: llvm:: stablehlo:: HloInstruction HloComputation HloModule HloOpcode
      HloModulePass HloSharding HloSchedule XlaBuilder XlaOp XlaComputation ShapeUtil ShapeIndex
      LayoutUtil LiteralUtil PrimitiveType BufferAssignment DeviceMemoryBase StreamExecutor
      PjRtClient PjRtBuffer PjRtDevice StatusOr OkStatus InvalidArgumentError TF_RETURN_IF_ERROR
      TF_ASSIGN_OR_RETURN TF_RET_CHECK OpKernel OpKernelContext TensorShape OpBuilder
      PatternRewriter LogicalResult RankedTensorType ArrayRef SmallVector StringRef Shape Literal
      Tensor fusion

  - name: sql
    ids: [5020, 5159]
    space_twins: true
    prune: true
    tokens: |
      SELECT INSERT UPDATE DELETE CREATE ALTER DROP TABLE INDEX FROM WHERE JOIN INNER GROUP ORDER
      HAVING LIMIT VALUES INTO DISTINCT PRIMARY FOREIGN REFERENCES INTEGER VARCHAR BEGIN COMMIT
      ROLLBACK sqlite3 sqlite3_stmt sqlite3_open sqlite3_close sqlite3_exec sqlite3_prepare_v2
      sqlite3_step sqlite3_reset sqlite3_finalize sqlite3_errmsg sqlite3_bind_int sqlite3_bind_text
      sqlite3_column_int sqlite3_column_text SQLITE_OK SQLITE_ROW SQLITE_DONE PGconn PGresult
      PQconnectdb PQexec PQclear PQgetvalue pqxx:: MYSQL mysql_query mysql_fetch_row SQLRETURN
      SQLHSTMT SQLExecDirect query cursor transaction

  - name: rpc
    ids: [5160, 5279]
    space_twins: true
    prune: true
    tokens: |
      grpc:: protobuf:: thrift:: capnp:: CompletionQueue ServerCompletionQueue ServerContext
      ClientContext CallbackServerContext ServerBuilder ServerReader ServerWriter ServerReaderWriter
      ServerUnaryReactor ClientReader ClientWriter ClientAsyncResponseReader ChannelArguments
      CreateChannel InsecureChannelCredentials InsecureServerCredentials AddListeningPort
      RegisterService BuildAndStart NewStub StatusCode DEADLINE_EXCEEDED INVALID_ARGUMENT
      SerializeToString ParseFromString ByteSizeLong MergeFrom CopyFrom DebugString RepeatedField
      RepeatedPtrField FieldDescriptor CodedInputStream CodedOutputStream TProtocol TTransport
      MPI_Comm MPI_COMM_WORLD MPI_Send MPI_Recv MPI_Datatype Status Channel Stub

  - name: testing
    ids: [5280, 5419]
    space_twins: true
    prune: true
    tokens: |
      TEST TEST_F TEST_P TYPED_TEST INSTANTIATE_TEST_SUITE_P EXPECT_EQ EXPECT_NE EXPECT_LT EXPECT_LE
      EXPECT_GT EXPECT_GE EXPECT_TRUE EXPECT_FALSE EXPECT_NEAR EXPECT_FLOAT_EQ EXPECT_DOUBLE_EQ
      EXPECT_STREQ EXPECT_THAT EXPECT_THROW EXPECT_NO_THROW EXPECT_DEATH EXPECT_CALL ASSERT_EQ
      ASSERT_NE ASSERT_GT ASSERT_TRUE ASSERT_FALSE ASSERT_THAT MOCK_METHOD ON_CALL WillOnce
      WillRepeatedly ElementsAre SetUp TearDown RUN_ALL_TESTS InitGoogleTest GTEST_SKIP testing::
      TEST_CASE SECTION REQUIRE REQUIRE_FALSE REQUIRE_THROWS CHECK CHECK_EQ DCHECK
      BOOST_AUTO_TEST_CASE BOOST_AUTO_TEST_SUITE BOOST_CHECK BOOST_CHECK_EQUAL BOOST_REQUIRE
      BOOST_TEST BOOST_ASSERT BENCHMARK DoNotOptimize fixture mock

  - name: reserved
    ids: [5420, 5631]

seeds:
  morphemes: |
    init read write buffer value index node size count type name data list create update
    delete find load save open close parse start stop begin next prev alloc free copy move lock
    handle context config state result error file path string array table cache queue thread
    stream length offset
  namespaces: ["std::"]

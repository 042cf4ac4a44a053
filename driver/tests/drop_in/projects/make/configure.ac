AC_INIT([product], [1])
AC_PROG_CC
AC_CHECK_FUNC([calloc], [], [AC_MSG_ERROR([calloc is missing])])
AC_CHECK_FUNC([no_such_function], [AC_MSG_ERROR([a failed link went unnoticed])])
AC_CONFIG_FILES([configured.mk])
AC_OUTPUT

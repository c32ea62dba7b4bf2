/* Python calls these by name, and the linker takes from an archive only what something refers to.
 */
#include <warpwise/model.h>

typedef void (*Function)(void);
const Function called_from_python[] = {(Function)ww_config_open, (Function)ww_config_defaults,
                                       (Function)ww_model_create, (Function)ww_model_predict};
